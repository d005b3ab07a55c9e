//! JSON for scripts. These types are the format: fields may be added, but never renamed.

mod accesses;
mod annotations;
mod compilations;
mod diff;
mod loops;
mod report;

use std::io::{self, Write};

use serde::Serialize;

pub use annotations::{Listed, annotations};
pub use compilations::compilations;
pub use diff::{comparisons, function_pairs};
pub use loops::loops;
pub use report::report;

use crate::model::{self, Header};

const VERSION: u32 = 1;

fn write(out: &mut dyn Write, document: &impl Serialize) -> io::Result<()> {
    // We buffer here as well, because serde writes a few bytes at a time.
    let mut out = io::BufWriter::with_capacity(1 << 16, out);
    document.serialize(&mut serde_json::Serializer::with_formatter(&mut out, Printable))?;
    writeln!(out)?;
    out.flush()
}

/// Escapes DEL, the C1 controls and direction overrides. JSON allows them unescaped, but it is
/// often shown on a terminal.
struct Printable;

impl serde_json::ser::Formatter for Printable {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        mut text: &str,
    ) -> io::Result<()> {
        while let Some((at, c)) =
            text.char_indices().find(|&(_, c)| crate::words::is_unprintable(c))
        {
            write!(out, "{}\\u{:04x}", &text[..at], u32::from(c))?;
            text = &text[at + c.len_utf8()..];
        }
        out.write_all(text.as_bytes())
    }
}

#[derive(Serialize)]
struct Diagnostic {
    message: String,
    samples: u64,
}

impl From<&model::Diagnostic> for Diagnostic {
    fn from(diagnostic: &model::Diagnostic) -> Self {
        Self { message: diagnostic.to_string(), samples: diagnostic.samples }
    }
}

pub fn header(out: &mut dyn Write, header: &Header) -> io::Result<()> {
    #[derive(Serialize)]
    struct Field<'a> {
        name: &'a str,
        value: &'a str,
    }

    #[derive(Serialize)]
    struct Document<'a> {
        version: u32,
        header: Vec<Field<'a>>,
    }

    let fields = header.fields.iter().map(|(name, value)| Field { name, value });
    write(out, &Document { version: VERSION, header: fields.collect() })
}
