//! Turns lines into markup. All text passes through [`Escaped`], so that it cannot become markup.

use std::fmt::{self, Write as _};
use std::io::{self, Write};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::listing::{Heat, Line, Role};
use crate::model::ObjectKind;
use crate::words::printable;

const STYLE: &str = include_str!("../../../assets/html/page.css");
const SCRIPT: &str = include_str!("../../../assets/html/page.js");

/// Escapes text for use in an element or in a quoted attribute.
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const ENTITIES: [(char, &str); 4] =
            [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
        printable(self.0).split_inclusive(ENTITIES.map(|(c, _)| c)).try_for_each(|piece| {
            match ENTITIES.iter().find_map(|&(c, entity)| Some((piece.strip_suffix(c)?, entity))) {
                Some((text, entity)) => f.write_str(text).and_then(|()| f.write_str(entity)),
                None => f.write_str(piece),
            }
        })
    }
}

/// A line of a listing. Links lead to the ids of other rows and of headings.
pub struct PageRow {
    line: Line,
    id: Option<String>,
    span_links: Vec<(usize, String)>,
    permalink: Option<(usize, String)>,
    heat: Heat,
}

impl PageRow {
    pub fn new(line: Line) -> Self {
        let line = line.trimmed();
        let span_links = Vec::new();
        Self { line, id: None, span_links, permalink: None, heat: Heat::Cool }
    }

    pub fn anchored(self, id: String) -> Self {
        Self { id: Some(id), ..self }
    }

    /// Makes the span with the index `span` a link.
    pub fn link_span(mut self, span: usize, to: String) -> Self {
        self.span_links.push((span, to));
        self
    }

    /// Makes the span with the index `span` a link to `id`, which is that of the row itself.
    pub fn permalink(self, span: usize, id: String) -> Self {
        Self { permalink: Some((span, id)), ..self }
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
        for (position, (role, text)) in self.line.spans().enumerate() {
            let link = self.span_links.iter().find(|(span, _)| *span == position);
            let own_id = self.permalink.as_ref().filter(|(span, _)| *span == position);
            match (link, own_id) {
                (Some((_, to)), _) => {
                    write!(f, "<a href=\"#{}\">{}</a>", Escaped(to), Escaped(text))
                }
                (_, Some((_, id))) => {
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

/// A row of a list. The whole row is a link if it has one.
pub struct ListRow {
    pub line: Line,
    pub id: Option<String>,
    pub link: Option<String>,
}

/// A row of a list in two parts, so that a narrow window can put the name above the numbers.
struct Halves<'a> {
    line: &'a Line,
    /// The column at which the name starts.
    name_column: usize,
}

impl fmt::Display for Halves<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut numbers = Line::default();
        let mut name = Line::default();
        for (role, text) in self.line.spans() {
            let mut column = numbers.width();
            let is_in_name = |c: char| {
                column += c.width().unwrap_or(0);
                column > self.name_column
            };
            let start =
                if name.width() > 0 { 0 } else { text.find(is_in_name).unwrap_or(text.len()) };
            numbers.push(role, &text[..start]);
            name.push(role, &text[start..]);
        }
        write!(f, "<span>{}</span><span>{}</span>", Spans(&numbers), Spans(&name.trimmed()))
    }
}

pub struct Spans<'a>(pub &'a Line);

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

pub fn paragraph(line: &Line) -> String {
    format!("<p>{}</p>\n", Spans(line))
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
    pub fn markup(&mut self, markup: impl fmt::Display) {
        let _ = write!(self.body, "{markup}");
    }

    pub fn paragraph(&mut self, line: &Line) {
        self.markup(paragraph(line));
    }

    /// Starts a section, and adds a link to it to the navigation bar.
    pub fn section(&mut self, id: &str, title: &str) {
        let id = Escaped(id);
        let title = Escaped(title);
        let _ = write!(self.nav, "<a href=\"#{id}\">{title}</a>");
        self.markup(format_args!("<h2 id=\"{id}\">{title}</h2>\n"));
    }

    /// Adds a function. Its name and its column `titles` stay in view while its `rows` scroll.
    /// `title` starts with the name, and `notes` and `rows` are markup.
    pub fn function(
        &mut self,
        id: &str,
        title: &Line,
        notes: &str,
        titles: impl fmt::Display,
        rows: &str,
    ) {
        let is_fact = |(role, _): &(Role, &str)| matches!(role, Role::Object(_));
        let name = String::from_iter(title.spans().take_while(|it| !is_fact(it)).map(|it| it.1));
        let facts = title.spans().skip_while(|it| !is_fact(it));
        let facts = facts.fold(Line::default(), |line, (role, text)| line.with(role, text));
        let (id, name, facts) = (Escaped(id), Escaped(name.trim_end()), Spans(&facts));
        self.markup(format_args!(
            "<section id=\"{id}\"><h3><a href=\"#{id}\">{name}</a></h3>\n<p>{facts}</p>\n{notes}\
             <header>{titles}</header><div class=\"rows code\"><div>{rows}</div></div></section>\n"
        ));
    }

    /// Adds rows that the search box filters. The names are in the column whose title is
    /// `name_title`, or else in the last one.
    pub fn list(
        &mut self,
        titles: &Line,
        name_title: &str,
        rows: impl IntoIterator<Item = ListRow>,
    ) {
        /// If the names start further right than this, the list needs a wide window for one line.
        const MAX_NARROW_COLUMN: usize = 55;
        let mut name_column = 0;
        let mut column = 0;
        for (_, text) in titles.spans() {
            if !text.trim().is_empty() {
                name_column = column;
            }
            if text.trim() == name_title {
                break;
            }
            column += text.width();
        }
        let class = if name_column > MAX_NARROW_COLUMN { " wide" } else { "" };
        let titles = Halves { line: titles, name_column };
        self.markup(format_args!("<div class=\"rows list{class}\"><div><header>{titles}</header>"));
        for ListRow { line, id, link } in rows {
            let id = id.map(|id| format!(" id=\"{}\"", Escaped(&id))).unwrap_or_default();
            let link = link.map(|to| format!(" href=\"#{}\"", Escaped(&to))).unwrap_or_default();
            let halves = Halves { line: &line, name_column };
            self.markup(format_args!("<div{id}><a{link}>{halves}</a></div>"));
        }
        self.markup("</div></div>\n");
    }

    /// Appends the body of `other`, without its navigation links.
    pub fn append(&mut self, other: &Self) {
        self.body.push_str(&other.body);
    }

    /// The number of bytes that [`Self::append`] would add for this page.
    pub fn content_len(&self) -> usize {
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
             <nav><div>{nav}</div></nav>\n<main>\n<h1>{title}</h1>\n{body}</main>\n\
             <footer>Made by jittui {version}</footer>\n<script>\n{SCRIPT}</script>\n</html>\n"
        )
    }
}
