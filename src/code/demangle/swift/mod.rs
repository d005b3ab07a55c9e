//! The qualified name in a Swift 5 symbol: `$s4shop4CartV5totalSivg` is `shop.Cart.total.getter`.
//!
//! A symbol has the scopes, the name and the type, and then an operator that says what is declared.
//! A closure or a local function follows in the same form. The types are skipped.

mod tokens;

use tokens::Token::{self, Identifier, Operator, Substitution};

/// The types and protocols of the standard library that have a letter of their own, after an `S`.
const STANDARD_TYPES: &str = "\
    A:AutoreleasingUnsafeMutablePointer a:Array B:BinaryFloatingPoint b:Bool D:Dictionary d:Double \
    E:Encodable e:Decodable F:FloatingPoint f:Float G:RandomNumberGenerator H:Hashable h:Set \
    I:DefaultIndices i:Int J:Character j:Numeric K:BidirectionalCollection k:RandomAccessCollection \
    L:Comparable l:Collection M:MutableCollection m:RangeReplaceableCollection N:ClosedRange n:Range \
    O:ObjectIdentifier P:UnsafePointer p:UnsafeMutablePointer Q:Equatable q:Optional \
    R:UnsafeBufferPointer r:UnsafeMutableBufferPointer S:String s:Substring T:Sequence \
    t:IteratorProtocol U:UnsignedInteger u:UInt V:UnsafeRawPointer v:UnsafeMutableRawPointer \
    W:UnsafeRawBufferPointer w:UnsafeMutableRawBufferPointer X:RangeExpression x:Strideable \
    Y:RawRepresentable y:StringProtocol Z:SignedInteger z:BinaryInteger cA:Actor cG:TaskGroup \
    cM:MainActor cS:AsyncStream cT:Task ci:AsyncSequence";

/// The functions that the compiler makes for a type, by the ends of their symbols.
const TYPE_HELPERS: [(&str, &str); 10] = [
    ("Ma", "type metadata accessor for"),
    ("WOy", "outlined copy of"),
    ("WOe", "outlined consume of"),
    ("WOr", "outlined retain of"),
    ("WOs", "outlined release of"),
    ("WOc", "outlined init with copy of"),
    ("WOb", "outlined init with take of"),
    ("WOh", "outlined destroy of"),
    ("wcp", "initializeWithCopy value witness for"),
    ("wxx", "destroy value witness for"),
];

/// The name of an operator has a letter for each of its characters.
const OPERATOR_LETTERS: &str = "acdeglmnopqrstxz";
const OPERATOR_CHARACTERS: &[u8] = b"&@/=><*!|+?%-~^.";

pub fn demangle(symbol: &str) -> Option<String> {
    let mangled = symbol.strip_prefix("$s").or_else(|| symbol.strip_prefix("$S"))?;
    let tokens = tokens::tokens(mangled);
    // Thunks and specialisations are described after all the declarations.
    let end = tokens.iter().position(|it| matches!(it, Operator(text) if text.starts_with('T')));
    let (declarations, suffix) = tokens.split_at(end.unwrap_or(tokens.len()));
    let mut parser = Parser::new(&[]);
    let mut is_named = false;
    for tokens in declarations.split_inclusive(|token| Declaration::of(token).is_some()) {
        parser.rest = tokens;
        let Some(declaration) = Declaration::of(tokens.last()?) else { break };
        if !is_named {
            parser.outermost_scope()?;
        }
        if !matches!(declaration, Declaration::Closure(_)) {
            parser.scopes();
        }
        if !is_named && suffix.first() == Some(&Operator("TW")) {
            parser.skip_conformance();
        }
        parser.declare(declaration)?;
        is_named = true;
        parser.is_counting = false;
    }
    if !is_named {
        return type_helper(mangled);
    }
    Some(parser.path.join("."))
}

/// The name of a function that the compiler makes for a type, if that is not generic.
fn type_helper(mangled: &str) -> Option<String> {
    let is_for =
        |&(suffix, role): &(&str, &'static str)| Some((mangled.strip_suffix(suffix)?, role));
    let (mangled_type, role) = TYPE_HELPERS.iter().find_map(is_for)?;
    let tokens = tokens::tokens(mangled_type);
    let mut parser = Parser::new(&tokens);
    parser.outermost_scope()?;
    parser.scopes();
    parser.rest.is_empty().then(|| format!("{role} {}", parser.path.join(".")))
}

#[derive(Clone, Copy)]
enum Declaration {
    Function,
    /// The accessor of a property, or of a subscript.
    Property(&'static str),
    Subscript(&'static str),
    /// A declaration that has a fixed name.
    Special(&'static str),
    /// A closure, with its number in its scope.
    Closure(usize),
}

impl Declaration {
    fn of(token: &Token) -> Option<Self> {
        let Operator(text) = token else { return None };
        let accessor = |letter: u8| match letter {
            b'g' | b'G' => "getter",
            b's' => "setter",
            b'M' | b'x' | b'm' => "modify",
            b'r' | b'y' => "read",
            b'w' => "willset",
            b'W' => "didset",
            b'a' | b'l' => "addressor",
            _ => "",
        };
        Some(match *text.as_bytes() {
            [b'F'] => Self::Function,
            [b'v', letter, ..] => Self::Property(accessor(letter)),
            [b'i', letter, ..] => Self::Subscript(accessor(letter)),
            [b'f', b'C'] => Self::Special("__allocating_init"),
            [b'f', b'c'] => Self::Special("init"),
            [b'f', b'D'] => Self::Special("__deallocating_deinit"),
            [b'f', b'd'] => Self::Special("deinit"),
            [b'f', b'i'] => Self::Special("{initial value}"),
            [b'f', b'A', ..] => Self::Special("{default argument}"),
            [b'f', b'U' | b'u', b'_'] => Self::Closure(1),
            [b'f', b'U' | b'u', ..] => {
                Self::Closure(text[2..text.len() - 1].parse::<u16>().ok().map(usize::from)? + 2)
            }
            _ => return None,
        })
    }
}

struct Parser<'a> {
    rest: &'a [Token<'a>],
    path: Vec<String>,
    /// What a substitution can refer to: the identifiers and the types so far. A type has no text.
    substitutions: Vec<Option<String>>,
    /// Whether nothing that belongs in `substitutions` has been skipped.
    is_counting: bool,
}

impl<'a> Parser<'a> {
    fn new(rest: &'a [Token<'a>]) -> Self {
        Self { rest, path: Vec::new(), substitutions: Vec::new(), is_counting: true }
    }

    /// Reads the module, or a type of the standard library.
    fn outermost_scope(&mut self) -> Option<()> {
        if let [Operator(text), rest @ ..] = self.rest
            && let Some(letters) =
                text.strip_prefix('S').filter(|&letters| !["o", "C"].contains(&letters))
        {
            let mut types = STANDARD_TYPES.split(' ');
            let name = types.find_map(|entry| entry.strip_prefix(letters)?.strip_prefix(':'))?;
            self.path.extend(["Swift".into(), name.into()]);
            self.rest = rest;
        } else {
            let module = self.module()?;
            self.path.push(module);
        }
        Some(())
    }

    fn module(&mut self) -> Option<String> {
        let name = match self.rest.first()? {
            Operator("s") => "Swift",
            Operator("So" | "SC") => "__C",
            _ => return self.identifier(),
        };
        self.rest = &self.rest[1..];
        Some(name.into())
    }

    /// Reads the types and extensions that the declaration is in.
    fn scopes(&mut self) {
        loop {
            let before = (self.rest, self.substitutions.len());
            let name = self.name();
            if let (Some(name), [Operator("C" | "V" | "O" | "P" | "a"), rest @ ..]) =
                (name, self.rest)
            {
                self.path.push(name);
                self.remember(None);
                self.rest = rest;
                continue;
            }
            self.rest = before.0;
            self.substitutions.truncate(before.1);
            if self.extension().is_none() {
                self.rest = before.0;
                self.substitutions.truncate(before.1);
                return;
            }
        }
    }

    /// An extension has its module, then its constraints if it has any, and then `E`.
    fn extension(&mut self) -> Option<()> {
        if let [Substitution(_), rest @ ..] = self.rest {
            self.rest = rest;
        } else {
            self.module()?;
        }
        let constraints = self.rest.iter().position(|token| *token == Operator("E"))?;
        let (constraints, rest) = self.rest.split_at(constraints);
        self.rest = &rest[1..];
        if let Some(last) = constraints.last() {
            // A generic signature ends with `l`.
            (*last == Operator("l")).then(|| self.is_counting = false)?;
        }
        Some(())
    }

    /// A protocol witness has the protocol and two modules between its type and its name.
    fn skip_conformance(&mut self) {
        self.is_counting = false;
        let is_protocol = |token: &Token| matches!(token, Operator(text) if *text == "P" || text.starts_with('S'));
        let is_before_name = |tokens: &[Token]| {
            is_protocol(&tokens[0]) && matches!(tokens[1], Identifier(_))
                // A module is followed by the same protocol again.
                && tokens[2] != tokens[0]
        };
        self.rest = match self.rest.windows(3).position(is_before_name) {
            Some(protocol) => &self.rest[protocol + 1..],
            None => &[],
        };
    }

    fn declare(&mut self, declaration: Declaration) -> Option<()> {
        let (name, accessor) = match declaration {
            Declaration::Function => (self.name()?, ""),
            Declaration::Property(accessor) => (self.name()?, accessor),
            Declaration::Subscript(accessor) => ("subscript".into(), accessor),
            Declaration::Special(name) => (name.into(), ""),
            Declaration::Closure(number) => (format!("{{closure#{number}}}"), ""),
        };
        self.path.push(name);
        self.path.extend((!accessor.is_empty()).then(|| accessor.into()));
        Some(())
    }

    /// An identifier, without what makes it private or local.
    fn name(&mut self) -> Option<String> {
        let mut name = self.identifier()?;
        if let [Operator("oi" | "op" | "oP"), rest @ ..] = self.rest {
            let character = |letter| {
                OPERATOR_LETTERS.find(letter).map_or(letter, |at| OPERATOR_CHARACTERS[at].into())
            };
            name = name.chars().map(character).collect();
            self.rest = rest;
        }
        match self.rest {
            [Identifier(_) | Substitution(_), Operator("LL"), rest @ ..] => {
                self.identifier();
                self.rest = rest;
            }
            [Operator(local), rest @ ..] if local.starts_with('L') => self.rest = rest,
            _ => {}
        }
        Some(name)
    }

    fn remember(&mut self, text: Option<String>) {
        if self.is_counting {
            self.substitutions.push(text);
        }
    }

    fn identifier(&mut self) -> Option<String> {
        let (token, rest) = self.rest.split_first()?;
        self.rest = rest;
        match token {
            Identifier(name) => {
                self.remember(Some(name.clone()));
                Some(name.clone())
            }
            Substitution(index) => self.substitutions.get(*index)?.clone(),
            Operator(_) => None,
        }
    }
}
