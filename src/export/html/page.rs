//! Turns lines into markup. All text passes through [`Escaped`], so that it cannot become markup.

use std::fmt::{self, Write as _};
use std::io::{self, Write};

use crate::listing::{Heat, Line, Role};
use crate::model::ObjectKind;
use crate::words::printable;

const STYLE: &str = include_str!("../../../assets/html/page.css");
const SCRIPT: &str = include_str!("../../../assets/html/page.js");

/// Escapes text for use in an element or in a quoted attribute.
pub(super) struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        printable(self.0).chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            c => f.write_char(c),
        })
    }
}

/// A line in a block of rows. Links lead to the ids of other rows and of headings.
pub struct PageRow {
    line: Line,
    id: Option<String>,
    link: Option<String>,
    span_links: Vec<(usize, String)>,
    permalink: Option<usize>,
    heat: Heat,
}

impl PageRow {
    pub fn new(line: Line) -> Self {
        let line = line.trimmed();
        let span_links = Vec::new();
        Self { line, id: None, link: None, span_links, permalink: None, heat: Heat::Cool }
    }

    pub fn anchored(self, id: String) -> Self {
        Self { id: Some(id), ..self }
    }

    /// Makes the whole row a link.
    pub fn linked(self, to: String) -> Self {
        Self { link: Some(to), ..self }
    }

    /// Makes the span with the index `span` a link.
    pub fn link_span(mut self, span: usize, to: String) -> Self {
        self.span_links.push((span, to));
        self
    }

    /// Makes the span with the index `span` a link to the row itself.
    pub fn permalink(self, span: usize) -> Self {
        Self { permalink: Some(span), ..self }
    }

    pub fn heated(self, heat: Heat) -> Self {
        Self { heat, ..self }
    }
}

impl fmt::Display for PageRow {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("<div")?;
        self.id.iter().try_for_each(|id| write!(f, " id=\"{}\"", Escaped(id)))?;
        f.write_str(match self.heat {
            Heat::Cool => ">",
            Heat::Warm => " class=warm>",
            Heat::Hot => " class=hot>",
        })?;
        if let Some(to) = &self.link {
            return write!(f, "<a href=\"#{}\">{}</a></div>", Escaped(to), Spans(&self.line));
        }
        for (position, (role, text)) in self.line.spans().enumerate() {
            let link = self.span_links.iter().find(|(span, _)| *span == position);
            let own_id = if self.permalink == Some(position) { self.id.as_ref() } else { None };
            match (link, own_id) {
                (Some((_, to)), _) => {
                    write!(f, "<a href=\"#{}\">{}</a>", Escaped(to), Escaped(text))
                }
                (_, Some(id)) => {
                    let class = if role == Role::Label { " class=l" } else { "" };
                    let id = Escaped(id);
                    // Tab skips permalinks, or it would stop on every row.
                    write!(f, "<a href=\"#{id}\" tabindex=-1{class}>{}</a>", Escaped(text))
                }
                _ => span(f, role, text),
            }?;
        }
        f.write_str("</div>")
    }
}

struct Spans<'a>(&'a Line);

impl fmt::Display for Spans<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.spans().try_for_each(|(role, text)| span(f, role, text))
    }
}

/// The CSS classes are single letters, because there are thousands of rows. page.css explains them.
fn span(f: &mut fmt::Formatter, role: Role, text: &str) -> fmt::Result {
    let class = match role {
        _ if text.trim_start_matches(' ').is_empty() => return f.write_str(text),
        Role::Plain
        | Role::Mnemonic
        | Role::Register
        | Role::Edge
        | Role::Heat(Heat::Cool)
        | Role::Object(ObjectKind::Native) => return write!(f, "{}", Escaped(text)),
        Role::Faint | Role::ColdEdge | Role::Object(ObjectKind::Unknown) => 'f',
        Role::Title => 't',
        Role::Heat(Heat::Hot) | Role::Warning | Role::More => 'h',
        Role::Heat(Heat::Warm) | Role::Match => 'w',
        Role::Object(ObjectKind::Jit) | Role::Fused | Role::Less => 'g',
        Role::Object(ObjectKind::Kernel) | Role::Loop => 'p',
        Role::ActiveEdge | Role::Key | Role::Label | Role::Name => 'l',
        Role::Number => 'n',
        Role::Source => 's',
    };
    write!(f, "<i class={class}>{}</i>", Escaped(text))
}

pub struct Page {
    title: String,
    nav: String,
    body: String,
}

impl Page {
    pub fn new(title: &str) -> Self {
        Self { title: Escaped(title).to_string(), nav: String::new(), body: String::new() }
    }

    /// Roughly the number of bytes that [`Self::write`] would write.
    pub fn len(&self) -> usize {
        STYLE.len() + SCRIPT.len() + 2 * self.title.len() + self.nav.len() + self.body.len()
    }

    /// Appends markup, without escaping it.
    pub(super) fn markup(&mut self, markup: impl fmt::Display) {
        let _ = write!(self.body, "{markup}");
    }

    pub fn paragraph(&mut self, line: &Line) {
        self.markup(format_args!("<p>{}</p>\n", Spans(line)));
    }

    /// Starts a section, and adds a link to it to the navigation bar.
    pub fn section(&mut self, id: &str, title: &str) {
        let id = Escaped(id);
        let title = Escaped(title);
        let _ = write!(self.nav, "<a href=\"#{id}\">{title}</a>");
        self.markup(format_args!("<h2 id=\"{id}\">{title}</h2>\n"));
    }

    pub fn heading(&mut self, id: &str, title: &Line) {
        let id = Escaped(id);
        self.markup(format_args!("<h3 id=\"{id}\"><a href=\"#{id}\">{}</a></h3>\n", Spans(title)));
    }

    /// Adds rows that the search box filters.
    pub fn list(&mut self, titles: &Line, rows: impl IntoIterator<Item = PageRow>) {
        self.block("list", titles, rows);
    }

    pub fn code(&mut self, titles: &Line, rows: impl IntoIterator<Item = PageRow>) {
        self.block("code", titles, rows);
    }

    pub(super) fn block(
        &mut self,
        class: &str,
        titles: &Line,
        rows: impl IntoIterator<Item = impl fmt::Display>,
    ) {
        let titles = Spans(titles);
        self.markup(format_args!("<div class=\"rows {class}\"><div><header>{titles}</header>"));
        rows.into_iter().for_each(|row| self.markup(row));
        self.markup("</div></div>\n");
    }

    /// Appends the body of `other`, without its navigation links.
    pub(super) fn append(&mut self, other: &Self) {
        self.body.push_str(&other.body);
    }

    /// The number of bytes that [`Self::append`] would add for this page.
    pub(super) fn content_len(&self) -> usize {
        self.body.len()
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { title, nav, body } = self;
        let version = env!("CARGO_PKG_VERSION");
        write!(
            out,
            "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
             <meta name=viewport content=\"width=device-width\">\n\
             <meta name=generator content=\"jittui {version}\">\n\
             <meta http-equiv=Content-Security-Policy \
             content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n\
             <title>{title}</title>\n<style>\n{STYLE}</style>\n\
             <nav>{nav}</nav>\n<main>\n<h1>{title}</h1>\n{body}</main>\n\
             <footer>Made by jittui {version}</footer>\n<script>\n{SCRIPT}</script>\n</html>\n"
        )
    }
}
