//! Reads the lines of V8's log. A line that is unknown or damaged is skipped.

use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::sync::Arc;

use super::text::{self, number, unescape};
use super::{Code, Function, Inlining, Script, V8Log};
use crate::code::jit::history::{Deopt, MegamorphicSite, add_bounded, position};
use crate::model::Offset;
use crate::runtimes::v8;

/// One line has the whole text of a script. A longer one is cut here.
const MAX_LINE_LENGTH: u64 = 64 << 20;
/// No line that is read has more fields than this.
pub const MAX_FIELDS: usize = 10;

/// The first fields of `line`. The rest are empty.
pub fn fields(line: &[u8]) -> [&[u8]; MAX_FIELDS] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let mut ends = memchr::memchr_iter(b',', line).chain([line.len()]);
    let mut start = 0;
    std::array::from_fn(|_| {
        ends.next().map_or(&[][..], |end| &line[std::mem::replace(&mut start, end + 1)..end])
    })
}

impl V8Log {
    /// Reads the lines that are new and whole.
    pub fn read(&mut self, reader: &mut (impl BufRead + Seek)) -> io::Result<()> {
        reader.seek(SeekFrom::Start(self.position))?;
        let mut line = Vec::new();
        loop {
            line.clear();
            let mut length = reader.take(MAX_LINE_LENGTH).read_until(b'\n', &mut line)? as u64;
            if length == MAX_LINE_LENGTH && !line.ends_with(b"\n") {
                length += reader.skip_until(b'\n')? as u64;
            } else if !line.ends_with(b"\n") {
                return Ok(());
            }
            self.line(&line);
            self.position += length;
        }
    }

    fn line(&mut self, line: &[u8]) -> Option<()> {
        if line.starts_with(b"[bailout ") {
            return self.bailout(line.trim_ascii_end());
        }
        match fields(line) {
            [b"code-creation", tag, _, time, address, size, name, shared, mark, _] => {
                // V8's own code belongs to no function.
                let shared = number(shared)?;
                let name = [unescape(tag), ":".into(), unescape(mark), unescape(name)].concat();
                self.code_creation(name, number(time)?, number(address)?, number(size)?, shared)
            }
            [b"code-source-info", address, script, _, _, _, inlinings, functions, ..] => {
                self.source_info(line, number(address)?, number(script)?, inlinings, functions)
            }
            [b"script-source", id, name, source, ..] => {
                let script = Script {
                    file: v8::path_of(&unescape(name)).into(),
                    line_starts: text::line_starts(source),
                };
                self.scripts.insert(number(id)?, script.into()).map(drop)
            }
            [b"code-deopt", time, _, address, _, _, kind, place, reason, _] => {
                self.deopt(number(time)?, number(address)?, kind, place, reason)
            }
            [b"code-move", from, to, ..] => {
                let moved = self.live_code.remove(&number(from)?)?;
                self.live_code.insert(number(to)?, moved).map(drop)
            }
            [b"sfi-move", from, to, ..] => {
                let moved = self.live_functions.remove(&number(from)?)?;
                self.live_functions.insert(number(to)?, moved).map(drop)
            }
            // An inline cache goes from any other state to N, the megamorphic one.
            [kind, pc, _, line, column, old, b"N", _, key, _]
                if old != b"N" && kind.ends_with(b"IC") =>
            {
                self.megamorphic(kind, number(pc)?, [number(line)?, number(column)?], key)
            }
            _ => None,
        }
    }

    fn code_creation(
        &mut self,
        name: String,
        time: u64,
        address: u64,
        size: u64,
        shared: u64,
    ) -> Option<()> {
        let (common, _) = crate::runtimes::tier(&name).unwrap_or_else(|| (name.clone(), ""));
        let function = *self.function_ids.entry(common.into()).or_insert_with_key(|name| {
            self.functions.push(Function { name: name.clone(), script: None });
            self.functions.len() - 1
        });
        self.live_functions.insert(shared, function);
        let optimised = v8::is_optimised(&name).then(|| {
            self.by_address.entry(address).or_default().push(self.codes.len());
            self.codes.push(Code {
                function,
                time: time.saturating_mul(1000),
                address,
                size,
                inlining: None,
                deopts: Vec::new(),
            });
            self.codes.len() - 1
        });
        self.live_code.insert(address, (function, optimised));
        Some(())
    }

    fn source_info(
        &mut self,
        line: &[u8],
        address: u64,
        script: u64,
        inlinings: &[u8],
        functions: &[u8],
    ) -> Option<()> {
        let &(function, code) = self.live_code.get(&address)?;
        self.functions[function].script = self.scripts.get(&script).cloned();
        if inlinings.is_empty() {
            return None;
        }
        let shared = functions.split(|&byte| byte == b'S').skip(1);
        let functions = shared.map(|shared| self.live_functions.get(&number(shared)?).copied());
        self.codes[code?].inlining = Some(Box::new(Inlining {
            line: self.position..self.position + line.len() as u64,
            checksum: crc32fast::hash(line),
            functions: functions.collect(),
        }));
        Some(())
    }

    fn deopt(
        &mut self,
        time: u64,
        address: u64,
        kind: &[u8],
        place: &[u8],
        reason: &[u8],
    ) -> Option<()> {
        self.last_eager_deopt = None;
        let code = self.live_code.get(&address)?.1?;
        // V8 has no reason for code that was invalidated while it waited for a call.
        let reason = unescape(if reason == b"(unknown)" { kind } else { reason });
        let reason = self.reasons.get(&*reason).cloned().unwrap_or_else(|| Arc::from(reason));
        self.reasons.insert(reason.clone());
        let source = text::innermost_position(&unescape(place));
        let deopt = Deopt { time: time.saturating_mul(1000), reason, source, exit: None, count: 1 };
        add_bounded(&mut self.codes[code].deopts, deopt, |a, b| a.reason == b.reason);
        if kind != b"deopt-lazy" && kind != b"dependency-change" {
            self.last_eager_deopt = Some(code);
        }
        Some(())
    }

    /// `--trace-deopt` ends its line with the address that the call of the deoptimiser returns to.
    /// `jittui record` sends that line to the log, where it follows the `code-deopt` line.
    fn bailout(&mut self, line: &[u8]) -> Option<()> {
        let code = &mut self.codes[self.last_eager_deopt.take()?];
        let pc = number(line.strip_suffix(b"]")?.rsplit(|&byte| byte == b' ').next()?)?;
        let offset = pc.checked_sub(code.address)?.checked_sub(1).filter(|&at| at < code.size)?;
        code.deopts.last_mut()?.0.exit = Some(Offset(offset.try_into().ok()?));
        Some(())
    }

    fn megamorphic(
        &mut self,
        kind: &[u8],
        pc: u64,
        [line, column]: [u64; 2],
        key: &[u8],
    ) -> Option<()> {
        let (_, &(function, _)) = self.live_code.range(..=pc).next_back()?;
        let name = self.functions[function].name.clone();
        let (file, _) = crate::runtimes::location(&name)?;
        // The key of a keyed access is data of the program, and differs from one time to the next.
        let access = match kind {
            b"LoadIC" => format!("load of {}", unescape(key)),
            b"StoreIC" => format!("store of {}", unescape(key)),
            b"KeyedLoadIC" => "load by key".into(),
            b"KeyedStoreIC" => "store by key".into(),
            other => unescape(other),
        };
        let source = position(file, line.try_into().ok()?, column.try_into().ok());
        self.megamorphic.insert(MegamorphicSite { function: name, access, source });
        Some(())
    }
}
