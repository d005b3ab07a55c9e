//! Rewrites a mangled C++ name into one that cpp_demangle reads correctly.
//!
//! Constraints and the template parameters of lambdas are dropped, since no name shows them. Modules
//! and literal operators become placeholders, which [`restore`] replaces in the demangled text.
//! Later parts of a name refer back to earlier ones by number, so each such reference is written
//! out in full.

use super::MAX_LENGTH;
use super::cpp::MAX_DEPTH;

/// A module becomes an ABI tag that starts with this.
const MODULE: &str = "$module$";
/// A literal operator becomes an identifier that starts with this.
const LITERAL: &str = "$literal$";

/// Replaces the placeholders in the demangled form of a rewritten name.
pub fn restore(text: &str) -> String {
    let text = text.replace(LITERAL, "operator\"\" ");
    let tag = format!("[abi:{MODULE}");
    let mut parts = text.split(&tag);
    let mut restored = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let (module, rest) = part.split_once(']').unwrap_or((part, ""));
        restored.extend(["@", &module.replace('$', ":"), rest]);
    }
    restored
}

pub fn rewrite(mangled: &str) -> Option<String> {
    let rest = mangled.strip_prefix("_Z")?;
    let mut rewriter = Rewriter { rest, known: Vec::new(), depth: 0, copied: 0 };
    Some(format!("_Z{}", rewriter.encoding()?))
}

/// The module that `mangled` initialises, if that is what it does.
pub fn initialised_module(mangled: &str) -> Option<String> {
    let rest = mangled.strip_prefix("_ZGI")?;
    let mut rewriter = Rewriter { rest, known: Vec::new(), depth: 0, copied: 0 };
    Some(rewriter.module(String::new())?.replace('$', ":"))
}

/// An identifier as a mangled name has it, with its length.
fn counted(identifier: &str) -> String {
    format!("{}{identifier}", identifier.len())
}

/// Each method takes one production of the ABI's grammar off `rest`, and returns it rewritten.
struct Rewriter<'a> {
    rest: &'a str,
    /// What a substitution can refer to.
    known: Vec<Path>,
    depth: u32,
    /// How much text substitutions have stood for.
    copied: usize,
}

/// A name, in parts that another can be built from. Any other type is just `parts`.
#[derive(Clone, Default)]
struct Path {
    /// The function that the name is local to.
    scope: String,
    /// A method's qualifiers. This is `Some` for every nested name.
    qualifiers: Option<String>,
    parts: String,
    /// A substitution can also refer to a module. Then only this field is set, to the module's
    /// name.
    module: String,
}

impl Path {
    fn text(&self) -> String {
        match &self.qualifiers {
            Some(qualifiers) => format!("{}N{qualifiers}{}E", self.scope, self.parts),
            None => format!("{}{}", self.scope, self.parts),
        }
    }
}

impl From<String> for Path {
    fn from(parts: String) -> Self {
        Self { parts, ..Self::default() }
    }
}

impl<'a> Rewriter<'a> {
    fn encoding(&mut self) -> Option<String> {
        let mut text = match self.take_any(&["Th", "Tv"]) {
            Some(thunk) => {
                [thunk, self.take_while(|c| matches!(c, '0'..='9' | 'n' | '_'))].concat()
            }
            None => String::new(),
        };
        text += &self.name()?.text();
        while !self.rest.is_empty() && !self.rest.starts_with(['E', 'Q']) {
            text += &self.data_type()?;
        }
        self.requires_clause().map(|()| text)
    }

    fn name(&mut self) -> Option<Path> {
        if self.take("Z") {
            let scope = format!("Z{}E", self.deeper(Self::encoding)?);
            self.expect("E")?;
            let name = self.deeper(Self::name)?;
            // A discriminator may follow.
            if self.take("__") {
                self.number_and("_")?;
            } else if self.rest.starts_with('_') && self.rest[1..].starts_with(char::is_numeric) {
                self.take_bytes(2)?;
            }
            return Some(Path { scope: scope + &name.scope, ..name });
        }
        let is_nested = self.take("N");
        self.take("H");
        let qualifiers = is_nested.then(|| self.take_while(|c| "rVKRO".contains(c)).to_owned());
        let mut path = Path::default();
        let mut is_new = false;
        loop {
            let is_whole = !matches!(&*path.parts, "" | "St") && !self.rest.starts_with('I');
            if if is_nested { self.take("E") } else { is_whole } {
                return Some(Path { qualifiers: qualifiers.or(path.qualifiers), ..path });
            }
            self.known.extend(is_new.then(|| path.clone()));
            is_new = !self.rest.starts_with(['S', 'M']);
            let mut module = String::new();
            if self.rest.starts_with('S') {
                let known = self.substitution()?;
                if known.module.is_empty() {
                    path = known;
                    continue;
                }
                module = known.module;
                is_new = true;
            }
            let part = match self.rest.as_bytes() {
                [b'I', ..] => self.arguments()?,
                [b'T', ..] => self.parameter()?,
                [b'M', ..] => self.take_bytes(1)?.into(),
                [b'D', b't' | b'T', ..] => self.decltype()?,
                _ => self.unqualified_name(module)?,
            };
            if !part.starts_with('I') && !matches!(&*path.parts, "" | "St") {
                path.qualifiers = Some(String::new());
            }
            path.parts += &part;
            self.spend(path.parts.len())?;
        }
    }

    /// Adds the parts of a module's name to `module`. A `$` stands for the `:` before a partition.
    fn module(&mut self, mut module: String) -> Option<String> {
        while let Some(kind) = self.take_any(&["WP", "W"]) {
            let separator = if kind == "WP" { "$" } else { "." };
            module.extend([if module.is_empty() { "" } else { separator }, self.identifier()?]);
            self.spend(module.len())?;
            self.known.push(Path { module: module.clone(), ..Path::default() });
        }
        Some(module)
    }

    /// `module` is the module that a substitution before the name has named, if any.
    fn unqualified_name(&mut self, module: String) -> Option<String> {
        let module = self.module(module)?;
        // `F` marks a friend that has constraints, and `L` a name with internal linkage.
        self.take_while(|c| matches!(c, 'F' | 'L'));
        let mut text = match self.rest.as_bytes() {
            [b'0'..=b'9', ..] => self.source_name()?.into(),
            [b'C', b'I', ..] => self.take_bytes(3)?.to_owned() + &self.data_type()?,
            _ => match self.take_bytes(2)? {
                "Ut" => format!("Ut{}_", self.number_and("_")?),
                "Ul" => self.lambda()?,
                "cv" => format!("cv{}", self.data_type()?),
                "li" => counted(&format!("{LITERAL}{}", self.identifier()?)),
                operator => operator.into(),
            },
        };
        if !module.is_empty() {
            text.extend(["B", &counted(&format!("{MODULE}{module}"))]);
        }
        while self.take("B") {
            text.extend(["B", self.source_name()?]);
        }
        Some(text)
    }

    fn lambda(&mut self) -> Option<String> {
        while self.declaration()? {}
        self.requires_clause()?;
        let parameters =
            self.until_end(|it| it.data_type().zip(it.requires_clause()).map(|it| it.0));
        Some(format!("Ul{}{}_", parameters?, self.number_and("_")?))
    }

    /// Drops the declaration of a template's parameter, and returns whether there was one.
    fn declaration(&mut self) -> Option<bool> {
        match self.take_any(&["Ty", "Tk", "Tn", "Tp", "Tt"]) {
            None => return Some(false),
            Some("Tk") => _ = self.deeper(Self::name)?,
            Some("Tn") => _ = self.data_type()?,
            Some("Tp") => _ = self.deeper(Self::declaration)?,
            Some("Tt") => {
                while self.deeper(Self::declaration)? {}
                self.requires_clause().and(self.expect("E"))?;
            }
            Some(_) => {}
        }
        Some(true)
    }

    fn requires_clause(&mut self) -> Option<()> {
        if self.take("Q") { self.expression().map(drop) } else { Some(()) }
    }

    /// A template's arguments, if any follow.
    fn arguments(&mut self) -> Option<String> {
        if !self.take("I") {
            return Some(String::new());
        }
        let each = |it: &mut Self| it.argument().zip(it.requires_clause()).map(|it| it.0);
        Some(format!("I{}", self.until_end(each)?))
    }

    fn argument(&mut self) -> Option<String> {
        self.declaration()?;
        match self.take_any(&["X", "J"]) {
            Some("X") => Some(format!("X{}", self.until_end(Self::expression)?)),
            Some(_) => Some(format!("J{}", self.until_end(Self::argument)?)),
            None if self.rest.starts_with('L') => self.expression(),
            None => self.data_type(),
        }
    }

    fn data_type(&mut self) -> Option<String> {
        self.deeper(Self::outer_type)
    }

    fn outer_type(&mut self) -> Option<String> {
        let path = match self.rest.as_bytes() {
            [b'r' | b'V' | b'K', ..] => {
                let qualifiers = self.take_while(|c| "rVK".contains(c));
                let is_method =
                    matches!(self.rest.as_bytes(), [b'F', ..] | [b'D', b'o' | b'O', ..]);
                let inner = if is_method { self.function_type() } else { self.data_type() };
                (qualifiers.to_owned() + &inner?).into()
            }
            [b'F', ..] | [b'D', b'o' | b'O', ..] => self.function_type()?.into(),
            [b'P' | b'R' | b'O' | b'C' | b'G', ..] => self.sequence("1t")?.into(),
            [b'M', ..] => self.sequence("1tt")?.into(),
            [b'u', ..] => self.sequence("1sa")?.into(),
            [b'U', b'0'..=b'9', ..] => self.sequence("1sat")?.into(),
            [b'A', b'0'..=b'9' | b'_', ..] => self.sequence("1nt")?.into(),
            [b'A', ..] => self.sequence("1e1t")?.into(),
            [b'D', b'p', ..] => self.sequence("11t")?.into(),
            [b'D', b'v', ..] => self.sequence("11nt")?.into(),
            [b'D', b't' | b'T', ..] => self.decltype()?.into(),
            [b'D', b'k' | b'K', ..] => {
                return self.take_bytes(2).and(self.name()).map(|_| "Da".into());
            }
            [b'D', b'F', ..] => return self.sequence("11n"),
            [b'D', ..] => return self.sequence("11"),
            [b'a'..=b'z', ..] => return self.sequence("1"),
            [b'T', ..] | [b'S', b'_' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b's', ..] => {
                let start = self.rest;
                let is_parameter = self.rest.starts_with('T');
                let mut path =
                    if is_parameter { self.parameter()?.into() } else { self.substitution()? };
                self.known.extend(is_parameter.then(|| path.clone()));
                if !path.module.is_empty() {
                    self.rest = start;
                    self.name()?
                } else if self.rest.starts_with('I') {
                    path.parts += &self.arguments()?;
                    path
                } else {
                    return Some(path.text());
                }
            }
            _ => self.name()?,
        };
        let text = path.text();
        self.known.push(path);
        self.spend(text.len()).map(|()| text)
    }

    fn function_type(&mut self) -> Option<String> {
        let mut text = match self.take_any(&["Do", "DO"]) {
            Some("DO") => self.until_end(Self::expression).map(|_| "Do".to_owned())?,
            exception => exception.unwrap_or_default().to_owned(),
        };
        text.push_str(self.take_any(&["FY", "F"])?);
        loop {
            if let Some(end) = self.take_any(&["E", "RE", "OE"]) {
                return Some(text + end);
            }
            text += &self.data_type()?;
        }
    }

    /// Drops the expression of a `decltype`, which is long and may be beyond the demangler.
    fn decltype(&mut self) -> Option<String> {
        self.sequence("11E").map(|_| "8decltype".into())
    }

    /// A parameter of an enclosing template. Only in a constraint does it say of which template.
    fn parameter(&mut self) -> Option<String> {
        self.expect("T")?;
        if self.take("L") {
            self.number_and("_")?;
        }
        Some(format!("T{}_", self.number_and("_")?))
    }

    fn substitution(&mut self) -> Option<Path> {
        self.expect("S")?;
        if self.rest.starts_with(|c: char| c.is_ascii_lowercase()) {
            return Some(format!("S{}", self.take_bytes(1)?).into());
        }
        let index = match self.take_while(|c| c.is_ascii_digit() || c.is_ascii_uppercase()) {
            "" => 0,
            digits => usize::from_str_radix(digits, 36).ok()?.checked_add(1)?,
        };
        let path = self.expect("_").and(self.known.get(index))?.clone();
        self.spend(path.scope.len() + path.parts.len()).map(|()| path)
    }

    fn expression(&mut self) -> Option<String> {
        let operands = match self.rest.as_bytes() {
            [b'L', b'_', b'Z', ..] => "111c1",
            [b'L', ..] => "1tv",
            [b'T', ..] => return self.parameter(),
            [b'0'..=b'9', ..] => "sa",
            [b'u', ..] => "1sA",
            [b'f', b'p', b'T', ..] => "111",
            [b'f', b'p', ..] | [b'f', b'L', b'0'..=b'9', ..] => {
                return Some(self.take_bytes(self.rest.find('_')? + 1)?.into());
            }
            [b's', b'r', b'N', ..] => "111tEe",
            [b's', b'r', b'0'..=b'9', ..] => "11Ee",
            [b'p', b'p', b'_', ..] | [b'm', b'm', b'_', ..] => "111e",
            [b'd', b'n', b'0'..=b'9', ..] => "11e",
            _ => match self.rest.get(..2)? {
                "tr" => "11",
                "ps" | "ng" | "ad" | "de" | "co" | "nt" | "pp" | "mm" | "sz" | "az" | "nx"
                | "tw" | "sp" | "sZ" | "te" | "dl" | "da" | "aw" | "gs" => "11e",
                "st" | "at" | "ti" | "dn" => "11t",
                "dc" | "sc" | "cc" | "rc" | "sr" => "11te",
                "cl" | "il" => "11E",
                "tl" => "11tE",
                "cv" => "11tl",
                "nw" | "na" => "11_ti",
                "on" => "11oa",
                "di" => "11se",
                "sP" => "11A",
                "fl" | "fr" => "1111e",
                "fL" | "fR" => "1111ee",
                "qu" | "dX" => "11eee",
                "rq" => "11R",
                "rQ" => "11PR",
                _ => "11ee",
            },
        };
        self.deeper(|it| it.sequence(operands))
    }

    fn requirement(&mut self) -> Option<String> {
        match self.take_bytes(1)? {
            "T" => self.data_type(),
            "X" => {
                let expression = self.expression();
                self.take("N");
                if self.take("R") { self.name().and(expression) } else { expression }
            }
            _ => self.expression(),
        }
    }

    /// Takes one production for each letter of `kinds`. `1` is any one byte.
    fn sequence(&mut self, kinds: &str) -> Option<String> {
        let each = kinds.chars().map(|kind| match kind {
            '1' => self.take_bytes(1).map(String::from),
            'n' => self.number_and("_").map(|number| format!("{number}_")),
            's' => self.source_name().map(String::from),
            'v' => self.take_bytes(self.rest.find('E')? + 1).map(String::from),
            'o' => self.unqualified_name(String::new()),
            'c' => self.encoding(),
            't' => self.data_type(),
            'e' => self.expression(),
            'a' => self.arguments(),
            'A' => self.until_end(Self::argument),
            'E' => self.until_end(Self::expression),
            'R' => self.until_end(Self::requirement),
            'P' => self.until("_", Self::data_type),
            '_' => self.until("_", Self::expression),
            // These are the operands of a conversion, and the initialiser of `new`.
            'l' if self.rest.starts_with('_') => self.sequence("1E"),
            'i' if self.rest.starts_with('E') => self.sequence("1"),
            'i' => self.sequence("11E"),
            _ => self.expression(),
        });
        each.collect()
    }

    fn until_end(&mut self, each: impl Fn(&mut Self) -> Option<String>) -> Option<String> {
        self.until("E", each)
    }

    fn until(&mut self, end: &str, each: impl Fn(&mut Self) -> Option<String>) -> Option<String> {
        let mut text = String::new();
        while !self.take(end) {
            text += &self.deeper(&each)?;
        }
        Some(text + end)
    }

    fn deeper<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let parsed = (self.depth < MAX_DEPTH).then(|| parse(self))?;
        self.depth -= 1;
        parsed
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.copied += bytes;
        (bytes <= MAX_LENGTH && self.copied <= 256 * MAX_LENGTH).then_some(())
    }

    fn identifier(&mut self) -> Option<&'a str> {
        Some(self.source_name()?.trim_start_matches(|digit: char| digit.is_ascii_digit()))
    }

    /// An identifier, with the length that comes before it.
    fn source_name(&mut self) -> Option<&'a str> {
        let digits = self.rest.find(|c: char| !c.is_ascii_digit())?;
        self.take_bytes(self.rest[..digits].parse::<usize>().ok()?.checked_add(digits)?)
    }

    /// The digits before `end`, of which there may be none.
    fn number_and(&mut self, end: &str) -> Option<&'a str> {
        let digits = self.take_while(|c| c.is_ascii_digit());
        self.expect(end).map(|()| digits)
    }

    fn expect(&mut self, text: &str) -> Option<()> {
        self.take(text).then_some(())
    }

    fn take(&mut self, text: &str) -> bool {
        self.take_any(&[text]).is_some()
    }

    fn take_any(&mut self, choices: &[&str]) -> Option<&'a str> {
        self.take_bytes(choices.iter().find(|&choice| self.rest.starts_with(choice))?.len())
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let len = self.rest.find(|c| !test(c)).unwrap_or(self.rest.len());
        self.take_bytes(len).unwrap_or_default()
    }

    fn take_bytes(&mut self, len: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(len)?;
        self.rest = rest;
        Some(taken)
    }
}
