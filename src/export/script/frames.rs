//! The text of a frame, and of a sampled instruction. Each is formatted once and cached.

use std::borrow::Cow;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::fields::{Field, FieldSet};
use super::{ScriptOptions, hex};
use crate::analysis::Disassembly;
use crate::model::{FunctionId, ObjectKind, Offset, Pid, Site, SiteId, Symbol};
use crate::query::View;
use crate::store::{Id, Table};
use crate::words::{base_name, printable};

/// How a site is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// On the sample's own line, at its address in memory.
    Alone,
    /// On a line of a call chain, at its offset in its file.
    InChain,
    /// Like `InChain`, for a caller, which is shown by its return address.
    Return,
}

/// A function, inlined or not, that the code at some offset was compiled from.
struct Origin {
    name: Option<Arc<str>>,
    /// Its source position, as `file:line`.
    line: String,
}

/// A range of code and its origins, the innermost first.
type OriginRun = (Range<Offset>, Vec<Origin>);

/// The cached texts for all events that print frames with the same fields.
pub struct FrameTexts<'a> {
    view: &'a View,
    options: &'a ScriptOptions,
    pub fields: FieldSet,
    pub inlines: bool,
    text: Vec<u8>,
    /// Where each frame is in `text`, by form and site. A marker such as `[truncated]` has an empty
    /// text.
    spans: [Vec<Option<(usize, u32)>>; 3],
    origins: FxHashMap<FunctionId, Vec<OriginRun>>,
    instructions: FxHashMap<SiteId, Box<str>>,
    is_decoded: Table<FunctionId, bool>,
}

impl<'a> FrameTexts<'a> {
    pub fn new(
        view: &'a View,
        options: &'a ScriptOptions,
        fields: FieldSet,
        inlines: bool,
    ) -> Self {
        let is_decoded = Table::filled(false, view.profile().functions.len());
        Self {
            view,
            options,
            fields,
            inlines,
            text: Default::default(),
            spans: Default::default(),
            origins: Default::default(),
            instructions: Default::default(),
            is_decoded,
        }
    }

    /// `pid` is a process that has run the site. It is needed for the name of a perf map.
    #[inline]
    pub fn frame(&mut self, site: SiteId, form: Form, pid: Pid) -> &[u8] {
        let (start, len) = match self.spans[form as usize].get(site.index()) {
            Some(&Some(span)) => span,
            _ => self.add(site, form, pid),
        };
        &self.text[start..][..len as usize]
    }

    #[inline(never)]
    fn add(&mut self, site: SiteId, form: Form, pid: Pid) -> (usize, u32) {
        let profile = self.view.profile();
        let start = self.text.len();
        let symbol = &profile.symbols[profile.symbol_of(site)];
        if ![Symbol::TRUNCATED, Symbol::MISSING_CALLER].contains(&&*symbol.name) {
            self.write(site, symbol, form, pid);
        }
        let span = (start, (self.text.len() - start) as u32);
        self.spans[form as usize].resize(profile.sites.len(), None);
        *self.spans[form as usize][site.index()].insert(span)
    }

    fn write(&mut self, site: SiteId, symbol: &Symbol, form: Form, pid: Pid) {
        let view = self.view;
        let fields = self.fields;
        let profile = view.profile();
        let Site { function, offset } = view.profile().sites[site];
        let beyond = u64::from(form == Form::Return);
        let object = object_path(view, site, pid);
        let in_file = view.recording().mapped(site).map_or(profile.addresses[site].0, |at| at.1.0);
        let address = if form == Form::Alone { profile.addresses[site].0 } else { in_file };
        let is_named = profile.functions[function].is_resolved()
            && !(symbol.name.starts_with("0x")
                && profile.objects[symbol.object].kind == ObjectKind::Native);
        let name = if is_named { &symbol.name } else { Symbol::UNKNOWN };

        let inlines = self.inlines && form != Form::Alone;
        let origins = if inlines || fields.has(Field::Srcline) {
            &self.origins.entry(function).or_insert_with(|| origins(view, function, self.options))[..]
        } else {
            &[]
        };
        let run = origins.get(origins.partition_point(|(run, _)| run.end <= offset));
        let origins = run.filter(|(run, _)| run.contains(&offset)).map_or(&[][..], |run| &run.1);
        let inlined = if inlines { &origins[..origins.len().saturating_sub(1)] } else { &[] };
        let inlined =
            inlined.iter().filter_map(|origin| Some((origin.name.as_deref()?, Some(origin), true)));
        let own = (name, if inlines { origins.last() } else { origins.first() }, false);

        let out = &mut self.text;
        for (name, origin, is_inlined) in inlined.chain([own]) {
            out.push(if form == Form::Alone { b' ' } else { b'\t' });
            hex(out, address.wrapping_add(beyond), 16);
            if fields.has(Field::Sym) {
                out.push(b' ');
                out.extend(printable(name).as_bytes());
                if fields.has(Field::Symoff) && (is_named || is_inlined) {
                    out.extend(b"+0x");
                    hex(out, u64::from(offset.0) + beyond, 1);
                }
            }
            if fields.has(Field::Dso) && !is_inlined {
                for part in [" (", &printable(&object), ")"] {
                    out.extend(part.as_bytes());
                }
            }
            if fields.has(Field::Srcline) && object != Symbol::UNKNOWN {
                let unknown =
                    || format!("{}[{:x}]", base_name(&object), in_file.wrapping_add(beyond));
                let line = origin.map_or_else(unknown, |origin| origin.line.clone());
                _ = write!(out, "\n  {}", printable(&line));
            }
            out.extend(if is_inlined { &b" (inlined)"[..] } else { b"" });
            out.extend((form != Form::Alone).then_some(b'\n'));
        }
    }

    /// The bytes and the text of the instruction at a sampled `site`, if the fields ask for them.
    pub fn instruction(&mut self, site: SiteId) -> &str {
        let view = self.view;
        let function = self.view.profile().sites[site].function;
        if !std::mem::replace(&mut self.is_decoded[function], true) {
            let code = Disassembly::new(
                view,
                view.recording().function_ref(function),
                self.options.syntax,
            );
            for &site in view.sampled_sites(function) {
                let Some(row) = code.at(view.profile().sites[site].offset) else { continue };
                let mut text = String::new();
                if self.fields.has(Field::Insn) && !code.bytes_of(row).is_empty() {
                    text += " insn:";
                    text.extend(code.bytes_of(row).iter().map(|byte| format!(" {byte:02x}")));
                }
                if self.fields.has(Field::Disasm) {
                    text.extend(["\t\t", &printable(code.instructions[row].text.as_str())]);
                }
                self.instructions.insert(site, text.into());
            }
        }
        self.instructions.get(&site).map_or("", |text| text)
    }
}

/// The path in the `dso` field. perf names all anonymous code of a process after its perf map, and
/// the tools that read this output rely on that.
pub fn object_path(view: &View, site: SiteId, Pid(pid): Pid) -> Cow<'_, str> {
    let object = view.profile().object_of(view.profile().symbol_of(site));
    match view.recording().mapped(site) {
        Some((path, _)) => path.into(),
        None if object.kind == ObjectKind::Jit => format!("/tmp/perf-{pid}.map").into(),
        None if object.kind == ObjectKind::Kernel && object.path.contains(".ko") => {
            object.name.as_str().into()
        }
        None => object.path.as_str().into(),
    }
}

fn origins(view: &View, function: FunctionId, options: &ScriptOptions) -> Vec<OriginRun> {
    let runs = view.recording().lines(&view.recording().function_ref(function)).runs;
    Vec::from_iter(runs.into_iter().map(|run| {
        let origins = run.frames.into_iter().map(|frame| {
            let file = if options.full_paths { &frame.file } else { base_name(&frame.file) };
            Origin { line: format!("{file}:{}", frame.line), name: frame.function }
        });
        (run.start..run.end, origins.collect())
    }))
}
