//! The XML in a log. It is parsed a line at a time, so that truncation or a stray byte damages only
//! one line.

use quick_xml::events::{BytesEnd, BytesStart, Event};

use super::line;
use crate::code::jit::java;
use crate::runtimes::hotspot;
use std::ops::Range;

/// The attributes of `<nmethod>` that give the offsets of the parts that can follow its code.
const PARTS_AFTER_CODE: [&str; 7] = [
    "oops_offset",
    "metadata_offset",
    "scopes_data_offset",
    "scopes_pcs_offset",
    "dependencies_offset",
    "handler_table_offset",
    "nul_chk_table_offset",
];

pub enum Tag<'a> {
    Start(Element<'a>),
    End(BytesEnd<'a>),
}

pub fn tags(text: &str) -> impl Iterator<Item = Tag<'_>> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().allow_unmatched_ends = true;
    let events =
        std::iter::from_fn(move || reader.read_event().ok().filter(|it| *it != Event::Eof));
    events.filter_map(|event| match event {
        Event::Start(tag) | Event::Empty(tag) => Some(Tag::Start(Element(tag))),
        Event::End(tag) => Some(Tag::End(tag)),
        _ => None,
    })
}

pub struct Element<'a>(BytesStart<'a>);

impl Element<'_> {
    pub fn name(&self) -> &str {
        self.0.name().into_inner()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        Some(line::unescape(&self.0.try_get_attribute(name).ok()??.value).into_owned())
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }

    /// The time stamp in nanoseconds. The JVM writes seconds, with the decimal mark of its locale.
    pub fn stamp(&self) -> Option<u64> {
        let seconds: f64 = self.text("stamp")?.replace(',', ".").parse().ok()?;
        Some((seconds * 1e9).round() as u64)
    }

    /// The addresses of the main code and the stubs after it. Since JDK 23 some parts lie outside
    /// the nmethod, so the nearest end after the start is taken.
    pub fn code_range(&self) -> Option<Range<u64>> {
        let base = line::hex(&self.text("address")?)?;
        let start = line::hex(&self.text("entry")?)?;
        let offsets = PARTS_AFTER_CODE.iter().filter_map(|part| self.number::<u64>(part));
        let ends = offsets.chain(self.number("size")).filter_map(|offset| base.checked_add(offset));
        Some(start..ends.filter(|&end| end > start).min()?)
    }

    pub fn method(&self) -> Option<String> {
        let text = self.text("method")?;
        let (class, name, descriptor) = line::method_parts(&text)?;
        java::method_name(class, name, descriptor)
    }

    /// Without tiered compilation, the log has no levels.
    pub fn tier(&self) -> Option<String> {
        let compiler = self.text("compiler")?.to_uppercase();
        match self.number("level") {
            Some(level) if compiler.starts_with('C') => hotspot::tier_of_level(level),
            _ => Some(compiler).filter(|name| !name.is_empty()),
        }
    }

    pub fn compiler(&self) -> Option<String> {
        let id = self.text("compile_id")?;
        let kind = self.text("compile_kind");
        let parts = [
            self.text("compiler").filter(|name| !name.is_empty()).map(|name| name.to_uppercase()),
            self.text("level").filter(|level| level != "0").map(|level| format!("tier {level}")),
            kind.map(
                |kind| if kind == "c2n" { "native wrapper".into() } else { kind.to_uppercase() },
            ),
            Some(format!("compile {id}")),
        ];
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
    }
}
