//! The stem of a function's name: the name without what a compiler or a runtime adds to it.

use crate::runtimes;

/// The suffixes, each followed by a number, that GCC and LLVM give to a clone of a function.
const CLONES: [&str; 7] =
    ["constprop", "isra", "part", "lto_priv", "llvm", "specialized", "__uniq"];
/// A compiler counts closures, clones and local names with a number after one of these, as in
/// `{closure#0}` and `'lambda0'`. The runtimes have more.
const COUNTER_PREFIXES: [&str; 5] = ["#", "$_", "lambda_", "lambda", "."];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stem {
    /// Empty for code that is named by its address.
    pub text: String,
    /// The counting numbers that were removed. Addresses, hashes and line numbers are not kept.
    pub ordinals: String,
    /// Whether another function may have the same full name in another run.
    pub is_reusable: bool,
    /// Whether the name marks a tier or a clone, so that others with its stem are the same
    /// function.
    pub is_version: bool,
}

impl Stem {
    pub fn of(name: &str) -> Self {
        let tiered = runtimes::tier(name);
        let is_version = tiered.is_some();
        let name = tiered.map_or(name.into(), |(bare, _)| bare);
        let name = without_folders(name.split_once("@@").map_or(&name, |(name, _)| name));
        let mut stem = Self { is_version, ..Self::default() };
        let mut rest = name.as_str();
        while let Some(start) = rest.find(|c: char| c.is_ascii_alphanumeric()) {
            stem.text.push_str(&rest[..start]);
            let end = rest[start..].find(|c: char| !c.is_ascii_alphanumeric());
            let (word, after) = rest[start..].split_at(end.unwrap_or(rest.len() - start));
            stem.add(word);
            rest = after;
        }
        stem.text.push_str(rest);
        stem
    }

    fn add(&mut self, word: &str) {
        let is_hex = |word: &str| word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let mut prefixes = COUNTER_PREFIXES.into_iter().chain(runtimes::counter_prefixes());
        let is_counted = match letters {
            "" => prefixes.any(|prefix| self.text.ends_with(prefix)),
            _ => letters.len() < word.len() && prefixes.any(|prefix| prefix == letters),
        };
        let hash = word.strip_prefix('h').unwrap_or(word);
        if word.strip_prefix("0x").is_some_and(is_hex) {
            self.is_reusable = true;
        } else if is_counted {
            self.text.push_str(letters);
            self.ordinals.extend([&word[letters.len()..], " "]);
            self.is_reusable = true;
            self.drop_clone_suffix();
        } else if letters.is_empty() && self.text.ends_with(':') {
            self.text.pop();
        } else if !(hash.len() >= 8 && is_hex(hash)) {
            self.text.push_str(word);
        }
    }

    fn drop_clone_suffix(&mut self) {
        let Some(text) = self.text.strip_suffix('.') else { return };
        let original = text.rsplit_once('.').filter(|(_, last)| CLONES.contains(last));
        self.is_version |= original.is_some();
        self.text.truncate(original.map_or(text, |(name, _)| name).len());
    }
}

/// Removes the folders from a script's path in a name, so that two checkouts give the same stem.
fn without_folders(name: &str) -> String {
    match (name.find('/'), name.rfind('/')) {
        (Some(first), Some(last)) if name[..first].ends_with([' ', ':']) => {
            [&name[..first], &name[last + 1..]].concat()
        }
        _ => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::Stem;

    #[test]
    fn what_is_added_to_a_name_does_not_count() {
        for (one, other) in [
            ("rotate", "rotate.constprop.0.isra.0"),
            ("scan.cold", "scan.lto_priv.3.cold"),
            ("sum.llvm.1234567890123", "sum.llvm.99"),
            ("skvm-jit-0cedc83f", "skvm-jit-c905c4a1"),
            ("a::b::h0123456789abcdef", "a::b::hfedcba9876543210"),
            ("S$$Lambda$1/0x00007ff854000a08.get()", "S$$Lambda$12/0x00007f4114000c28.get()"),
            ("S.lambda$main$1(long)", "S.lambda$main$2(long)"),
            ("main::{lambda(int)#1}::operator()", "main::{lambda(int)#2}::operator()"),
            ("app::run::{closure#0}", "app::run::{closure#3}"),
            ("main.work.func1", "main.work.func2"),
            ("JS:^hash /old/a.js:11:14", "JS:*hash /new/src/a.js:15:14"),
            ("TRACE_3::a.lua:7", "TRACE_12::a.lua:9"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("0x7f00c000", "0x1130"),
        ] {
            assert_eq!(Stem::of(one).text, Stem::of(other).text);
        }
    }

    #[test]
    fn what_a_programmer_wrote_counts() {
        for (one, other) in [
            ("sum32", "sum64"),
            ("pass_1", "pass_2"),
            ("Tile<4>::run", "Tile<8>::run"),
            ("scan", "scan.cold"),
            ("Text.part(int)", "Text(int)"),
            ("face", "added"),
            ("puts", "puts@plt"),
        ] {
            assert_ne!(Stem::of(one).text, Stem::of(other).text);
        }
    }

    #[test]
    fn numbers_and_addresses_are_given_out_again() {
        let names = ["S.lambda$main$1()", "0x1130", "skvm-jit-0cedc83f", "JS:*f a.js:1:1"];
        assert_eq!(names.map(|name| Stem::of(name).is_reusable), [true, true, false, false]);
    }
}
