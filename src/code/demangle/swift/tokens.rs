//! Cuts a Swift symbol into its operators, as docs/ABI/Mangling.rst in Swift's source defines them.

/// An identifier can repeat this many of the words in the identifiers before it.
const MAX_WORDS: usize = 26;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Identifier(String),
    /// A reference to an earlier identifier or type, by its position among those.
    Substitution(usize),
    /// Any other operator, with the letters and numbers that belong to it.
    Operator(&'a str),
}

/// The tokens of `text`, up to the first that cannot be read.
pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut lexer = Lexer { rest: text, words: Vec::new(), tokens: Vec::new() };
    while lexer.token().is_some() {}
    lexer.tokens
}

struct Lexer<'a> {
    rest: &'a str,
    words: Vec<&'a str>,
    tokens: Vec<Token<'a>>,
}

impl<'a> Lexer<'a> {
    fn token(&mut self) -> Option<()> {
        let start = self.rest;
        if start.starts_with(|first: char| first.is_ascii_digit()) {
            let identifier = self.identifier()?;
            self.tokens.push(Token::Identifier(identifier));
            return Some(());
        }
        match self.letter()? {
            b'A' => return self.substitutions(),
            // A type of the standard library, with how often it is repeated.
            b'S' => {
                self.number();
                self.take("c");
                self.letter()?;
            }
            b'B' | b'f' | b'T' | b'Q' | b'R' | b'X' | b'Y' | b'o' | b'v' | b'i' | b'M' | b'W' => {
                let second = self.letter()?;
                self.operands(start.as_bytes()[0], second)?;
            }
            // A private name, or a local one with its number.
            b'L' if self.index().is_none() => _ = self.letter()?,
            b'q' => self.generic_parameter()?,
            // A generic signature with its numbers of parameters, and a low-level function type.
            b'r' => self.rest = &self.rest[self.rest.find('l')?..],
            b'I' => self.rest = self.rest.split_once('_')?.1,
            _ => {}
        }
        self.tokens.push(Token::Operator(&start[..start.len() - self.rest.len()]));
        Some(())
    }

    /// Skips what follows the first two letters of an operator.
    fn operands(&mut self, first: u8, second: u8) -> Option<()> {
        match (first, second) {
            (b'B', b'f' | b'i' | b'v') | (b'f', b'U' | b'u' | b'A') | (b'Q', b'o' | b'R') => {
                self.index()
            }
            (b'Q', b'y' | b'Y') | (b'R', b'c' | b'C' | b'b' | b't' | b'T' | b's' | b'p' | b'P') => {
                self.generic_parameter()
            }
            (b'R', b'm' | b'M' | b'l') => self.generic_parameter().and(self.letter()).map(drop),
            // The plain requirement has no second letter, so that was the start of its parameter.
            (b'R', b'd') => self.index().and(self.index()),
            (b'R', b'0'..=b'9') => self.index(),
            (b'R', b'L') | (b'X', b'M' | b'm' | b'z') | (b'v' | b'i', b'a' | b'l') => {
                self.letter().map(drop)
            }
            _ => Some(()),
        }
    }

    fn generic_parameter(&mut self) -> Option<()> {
        if self.take("d") {
            self.index().and(self.index())
        } else if self.take("z") {
            Some(())
        } else {
            self.index()
        }
    }

    /// Each letter is a substitution, and the last is a capital. A number before a letter repeats it.
    fn substitutions(&mut self) -> Option<()> {
        loop {
            let number = self.number();
            let letter = self.letter()?;
            let index = match letter {
                b'_' => number.map_or(Some(26), |number| number.checked_add(27))?,
                _ => letter.to_ascii_lowercase().checked_sub(b'a')?.into(),
            };
            self.tokens.push(Token::Substitution(index));
            if !letter.is_ascii_lowercase() {
                return Some(());
            }
        }
    }

    /// After a leading 0, letters stand for earlier words, and a capital is the last of them.
    fn identifier(&mut self) -> Option<String> {
        // A name that is not ASCII is left in Punycode.
        if self.take("00") {
            let length = self.number()?;
            self.take("_");
            return self.text(length).map(String::from);
        }
        let mut repeats_words = self.take("0");
        let mut identifier = String::new();
        loop {
            while repeats_words && self.rest.starts_with(|next: char| next.is_ascii_alphabetic()) {
                let letter = self.letter()?;
                identifier += self.words.get(usize::from(letter.to_ascii_lowercase() - b'a'))?;
                repeats_words = letter.is_ascii_lowercase();
            }
            if !self.take("0") {
                let length = self.number()?;
                let text = self.text(length)?;
                self.remember_words(text);
                identifier += text;
                if repeats_words {
                    continue;
                }
            }
            return Some(identifier);
        }
    }

    /// A word starts with anything but a digit or `_`, and ends before `_` or a new capital.
    fn remember_words(&mut self, text: &'a str) {
        for part in text.split('_') {
            let mut rest = part.trim_start_matches(|first: char| first.is_ascii_digit());
            while !rest.is_empty() {
                let starts_word =
                    |pair: &[u8]| !pair[0].is_ascii_uppercase() && pair[1].is_ascii_uppercase();
                let end = rest
                    .as_bytes()
                    .windows(2)
                    .position(starts_word)
                    .map_or(rest.len(), |at| at + 1);
                if end >= 2 && self.words.len() < MAX_WORDS {
                    self.words.push(&rest[..end]);
                }
                rest = &rest[end..];
            }
        }
    }

    /// Skips `_`, or a number and `_`.
    fn index(&mut self) -> Option<()> {
        self.rest =
            self.rest.trim_start_matches(|next: char| next.is_ascii_digit()).strip_prefix('_')?;
        Some(())
    }

    fn number(&mut self) -> Option<usize> {
        self.text(self.rest.bytes().take_while(u8::is_ascii_digit).count())?.parse().ok()
    }

    fn letter(&mut self) -> Option<u8> {
        self.text(1).map(|text| text.as_bytes()[0])
    }

    fn text(&mut self, length: usize) -> Option<&'a str> {
        let (text, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(text)
    }

    fn take(&mut self, text: &str) -> bool {
        self.rest.starts_with(text) && self.text(text.len()).is_some()
    }
}
