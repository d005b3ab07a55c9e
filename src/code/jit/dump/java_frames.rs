//! The lines and inlined methods of a Java method that `jittui record` read out of the JVM.
//!
//! They are in the load's record of lines, as JSON after a table without entries. Other readers of
//! jitdumps see only that empty table.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::scan::LINE_TABLE_HEAD;
use super::{COPIED_MARK, Index};
use crate::code::jit::{CompileInfo, JitFile};
use crate::code::{Lines, SourceFrame};
use crate::model::{Diagnostic, Offset};
use crate::runtimes::hotspot;

/// It has no methods and no runs if the JVM knew the lines only at safepoints.
#[derive(Default, Deserialize, Serialize)]
pub struct JavaFrames {
    pub methods: Vec<JavaMethod>,
    /// Each run of instructions begins where the one before ends. It has its end, and its frames from
    /// the innermost outwards, each as an index into `methods` and a line.
    pub runs: Vec<(u32, Vec<(usize, u32)>)>,
    #[serde(default)]
    pub compilation: Option<JavaCompilation>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub struct JavaCompilation {
    pub id: u32,
    /// The JVM's number for the tier.
    pub level: u32,
    pub is_osr: bool,
}

#[derive(Deserialize, Serialize)]
pub struct JavaMethod {
    pub name: String,
    pub file: String,
}

impl JavaFrames {
    /// `JIT_CODE_DEBUG_INFO`
    pub const RECORD_TYPE: u32 = 2;

    /// The record for the code at `address`, without its header.
    pub fn to_record(&self, address: u64) -> Vec<u8> {
        let mut record = [address, 0, 0].map(u64::to_ne_bytes).concat();
        serde_json::to_writer(&mut record, self).expect("a vector takes any JSON");
        record
    }

    fn lines(record: &[u8], size: u32) -> Option<Lines> {
        let json = record.get(LINE_TABLE_HEAD..)?;
        let Self { methods, runs, .. } = serde_json::from_slice(json).ok()?;
        if runs.is_empty() && methods.is_empty() {
            let why = Diagnostic::new("the JVM kept no line numbers for this code");
            return Some(Lines::absent(why.with_remedy(
                "make `java` itself the command of `jittui record`, or record with `--jit-log`",
            )));
        }
        let names =
            Vec::from_iter(methods.into_iter().map(|it| [it.name, it.file].map(Arc::<str>::from)));
        let frame = |(index, line): (usize, u32)| {
            let [name, file] = names.get(index)?;
            Some(SourceFrame {
                function: Some(name.clone()),
                file: file.clone(),
                line,
                column: None,
            })
        };
        let mut lines = Lines::default();
        let mut start = 0;
        for (end, chain) in runs {
            let end = end.clamp(start, size);
            let frames: Vec<_> = chain.into_iter().map(frame).collect::<Option<_>>()?;
            if start < end && !frames.is_empty() {
                lines.push(Offset(start), Offset(end), frames);
            }
            start = end;
        }
        Some(lines)
    }
}

impl Index {
    /// Only a JVM's methods have lines in a dump of copied code.
    pub fn has_java_frames(&self, load: usize) -> bool {
        self.mark == COPIED_MARK && self.records[load].lines.is_some()
    }

    pub fn compile_info(&self, dump: &JitFile, load: usize) -> Option<CompileInfo> {
        let at = if self.has_java_frames(load) { self.records[load].lines? } else { return None };
        let record = self.record(dump, load, at.get())?;
        let frames: JavaFrames = serde_json::from_slice(record.get(LINE_TABLE_HEAD..)?).ok()?;
        let JavaCompilation { id, level, is_osr } = frames.compilation?;
        Some(CompileInfo { id: Some(id), tier: hotspot::tier_of_level(level), is_osr })
    }

    pub fn java_lines(&self, dump: &JitFile, load: usize) -> Result<Lines, Diagnostic> {
        let record = self.records[load].lines.and_then(|at| self.record(dump, load, at.get()));
        let lines = record.and_then(|record| JavaFrames::lines(&record, dump.loads()[load].size));
        lines.ok_or_else(|| {
            Diagnostic::new(format!("a line table in {} is damaged", dump.path.display()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_become_lines_and_bad_ones_are_refused() {
        let method = |name: &str| JavaMethod { name: name.into(), file: "A.java".into() };
        let runs = vec![(4, vec![(0, 7)]), (2, vec![(0, 8)]), (99, vec![(1, 20), (0, 9)])];
        let mut frames = JavaFrames {
            methods: vec![method("A.outer()"), method("A.inner()")],
            runs,
            compilation: None,
        };
        let lines = JavaFrames::lines(&frames.to_record(0x1000), 10).unwrap();
        let at = |offset| Vec::from_iter(lines.at(Offset(offset)).iter().map(|frame| frame.line));
        assert_eq!([at(3), at(4), at(10)], [vec![7], vec![20, 9], vec![]]);
        assert_eq!(lines.at(Offset(4))[0].function.as_deref(), Some("A.inner()"));
        frames.methods.pop();
        assert_eq!(JavaFrames::lines(&frames.to_record(0x1000), 10), None);
    }
}
