//! The qualified name in a D symbol: `_D4shop4cart6Basket5weighMFiZv` is `shop.cart.Basket.weigh`.
//!
//! A template's arguments are shown as `!(...)`. They are only read to find where they end, as are
//! the types of a function that has a nested one. The grammar is in the ABI chapter of D's
//! specification.

/// Types nest no deeper than this in real programs.
const MAX_DEPTH: u32 = 128;
/// A function's type starts with one of these, for its calling convention.
const CONVENTIONS: &[u8] = b"FUWRY";

pub fn demangle(symbol: &str) -> Option<String> {
    if symbol == "_Dmain" {
        return Some("D main".into());
    }
    let mut parser = Parser { symbol, at: 0, depth: 0 };
    parser.expect("_D")?;
    // A thunk adjusts `this`. GDC writes `Ti16_D`, and LDC and DMD write `Thn16_`.
    let is_thunk = parser.take("Thn") || parser.take("Ti");
    if is_thunk {
        parser.number().and(parser.expect("_"))?;
        parser.take("D");
    }
    let name = parser.qualified_name()?;
    // Other languages have symbols that start with `_D` too, so the rest must be a type.
    let is_whole = parser.peek().is_none() || parser.take("Z") || parser.skip_type().is_some();
    let prefix = if is_thunk { "thunk to " } else { "" };
    (is_whole && parser.peek().is_none()).then(|| format!("{prefix}{name}"))
}

fn as_in_source(identifier: &str) -> &str {
    match identifier {
        "__ctor" => "this",
        "__dtor" => "~this",
        "__postblit" => "this(this)",
        name => name,
    }
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    symbol: &'a str,
    at: usize,
    depth: u32,
}

impl<'a> Parser<'a> {
    fn qualified_name(&mut self) -> Option<String> {
        let mut parts = Vec::new();
        while self.is_at_name() {
            parts.push(self.name()?);
            // The parameters of a function follow its name. If the name goes on, it is a scope.
            let mut after = *self;
            if after.take("M") {
                after.skip_modifiers();
            }
            // In a list of parameters, `Y` is the end of the list and not a calling convention.
            if after.peek().is_some_and(|next| next != b'Y' && CONVENTIONS.contains(&next)) {
                after.skip_parameters()?;
                *self = after;
            } else if after.at > self.at && after.peek() == Some(b'Q') {
                *self = after;
            }
        }
        // A template that has one member of its own name stands for that member.
        parts.dedup_by(|member, template| template.strip_suffix("!(...)") == Some(member));
        parts.retain(|part| !part.is_empty());
        (!parts.is_empty()).then(|| parts.join("."))
    }

    fn is_at_name(&self) -> bool {
        match self.peek() {
            Some(b'Q') => {
                let target = { *self }.back_reference().and_then(|target| target.peek());
                target.is_some_and(|first| first.is_ascii_digit())
            }
            next => next.is_some_and(|it| it.is_ascii_digit()) || self.is_at_template(),
        }
    }

    fn is_at_template(&self) -> bool {
        self.rest().starts_with("__T") || self.rest().starts_with("__U")
    }

    fn name(&mut self) -> Option<String> {
        if self.is_at_template() {
            self.at += 3;
            let name = self.identifier()?;
            while !self.take("Z") {
                self.deeper(Self::skip_template_argument)?;
            }
            return Some(format!("{}!(...)", as_in_source(name)));
        }
        let name = self.identifier()?;
        // Compilers before 2.077 put a length before a template.
        if name.starts_with("__T")
            && let Some(template) = (Parser { symbol: name, at: 3, depth: 0 }).identifier()
        {
            return Some(format!("{}!(...)", as_in_source(template)));
        }
        Some(as_in_source(name).into())
    }

    fn identifier(&mut self) -> Option<&'a str> {
        if self.peek() == Some(b'Q') {
            return self.back_reference()?.counted_text();
        }
        // A zero is the name of an anonymous symbol.
        if self.take("0") { Some("") } else { self.counted_text() }
    }

    fn counted_text(&mut self) -> Option<&'a str> {
        let length = self.number()?;
        let text = self.rest().get(..length)?;
        self.at += length;
        Some(text)
    }

    /// Reads `Q` and a distance in base 26, and returns a parser for what that points back to.
    fn back_reference(&mut self) -> Option<Self> {
        let start = self.at;
        self.expect("Q")?;
        let mut distance = 0usize;
        loop {
            let digit = self.next().filter(u8::is_ascii_alphabetic)?;
            distance = distance
                .checked_mul(26)?
                .checked_add((digit.to_ascii_lowercase() - b'a').into())?;
            if digit.is_ascii_lowercase() {
                return Some(Self { at: start.checked_sub(distance)?, ..*self });
            }
        }
    }

    fn skip_template_argument(&mut self) -> Option<()> {
        self.take("H");
        match self.next()? {
            b'T' => self.skip_type(),
            b'V' => {
                let is_map = self.peek() == Some(b'H');
                self.skip_type().and_then(|()| self.skip_value(is_map))
            }
            b'S' => self.skip_symbol(),
            b'X' => self.counted_text().map(drop),
            _ => None,
        }
    }

    fn skip_symbol(&mut self) -> Option<()> {
        let has_type = self.take("_D");
        self.qualified_name()?;
        if has_type && !self.take("Z") { self.skip_type() } else { Some(()) }
    }

    fn skip_value(&mut self, is_map: bool) -> Option<()> {
        match self.next()? {
            b'n' => Some(()),
            b'i' | b'N' => self.skip_while(u8::is_ascii_digit),
            b'e' => self.skip_float(),
            b'c' => self.skip_float().and(self.expect("c")).and(self.skip_float()),
            b'a' | b'w' | b'd' => {
                let length = self.number()?.checked_mul(2)?;
                self.expect("_").and(self.rest().get(..length))?;
                self.at += length;
                Some(())
            }
            kind @ (b'A' | b'S') => {
                let count = self.number()?.checked_mul(1 + usize::from(is_map && kind == b'A'))?;
                (0..count).try_for_each(|_| self.deeper(|it| it.skip_value(false)))
            }
            b'f' => self.skip_symbol(),
            _ => None,
        }
    }

    fn skip_float(&mut self) -> Option<()> {
        if self.take("NAN") || self.take("INF") || self.take("NINF") {
            return Some(());
        }
        self.take("N");
        self.skip_while(u8::is_ascii_hexdigit).and(self.expect("P"))?;
        self.take("N");
        self.skip_while(u8::is_ascii_digit)
    }

    fn skip_type(&mut self) -> Option<()> {
        self.deeper(|it| {
            it.skip_modifiers();
            match it.peek()? {
                b'Q' => return it.back_reference().map(drop),
                first if CONVENTIONS.contains(&first) => {
                    return it.skip_parameters().and_then(|()| it.skip_type());
                }
                _ => {}
            }
            match it.next()? {
                // An array, a pointer and a delegate; a static array; an associative array.
                b'A' | b'P' | b'D' => it.skip_type(),
                b'G' => it.number().and_then(|_| it.skip_type()),
                b'H' => it.skip_type().and_then(|()| it.skip_type()),
                // A class, a struct, an enum, and other types that have a name.
                b'C' | b'S' | b'E' | b'T' | b'I' => it.qualified_name().map(drop),
                b'B' => (0..it.number()?).try_for_each(|_| it.skip_type()),
                // A vector, and `noreturn`.
                b'N' if it.take("h") => it.skip_type(),
                b'N' => it.expect("n"),
                b'z' => it.next().map(drop),
                b'a'..=b'w' => Some(()),
                _ => None,
            }
        })
    }

    /// Skips a function's type, except for its return type.
    fn skip_parameters(&mut self) -> Option<()> {
        self.at += 1;
        while let [b'N', b'a'..=b'f' | b'i' | b'j' | b'l' | b'm', ..] = self.rest().as_bytes() {
            self.at += 2;
        }
        while !(self.take("Z") || self.take("X") || self.take("Y")) {
            // `scope`, `return`, `in`, `out`, `ref` and `lazy`
            while ["M", "Nk", "I", "J", "K", "L"].iter().any(|class| self.take(class)) {}
            self.skip_type()?;
        }
        Some(())
    }

    /// Skips `const`, `immutable`, `shared` and `inout`.
    fn skip_modifiers(&mut self) {
        while ["x", "y", "O", "Ng"].iter().any(|modifier| self.take(modifier)) {}
    }

    fn deeper(&mut self, skip: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.depth += 1;
        let result = if self.depth < MAX_DEPTH { skip(self) } else { None };
        self.depth -= 1;
        result
    }

    fn number(&mut self) -> Option<usize> {
        let start = self.at;
        self.skip_while(u8::is_ascii_digit)?;
        self.symbol[start..self.at].parse().ok()
    }

    /// Fails unless it skips at least one byte.
    fn skip_while(&mut self, test: fn(&u8) -> bool) -> Option<()> {
        let count = self.rest().bytes().take_while(test).count();
        self.at += count;
        (count > 0).then_some(())
    }

    fn rest(&self) -> &'a str {
        self.symbol.get(self.at..).unwrap_or_default()
    }

    fn peek(&self) -> Option<u8> {
        self.symbol.as_bytes().get(self.at).copied()
    }

    fn next(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    fn take(&mut self, text: &str) -> bool {
        self.expect(text).is_some()
    }

    fn expect(&mut self, text: &str) -> Option<()> {
        self.rest().starts_with(text).then(|| self.at += text.len())
    }
}
