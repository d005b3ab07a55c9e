//! Removes from a HotSpot log what must not be shared.
//!
//! The JVM prints the value of each string and boxed number that the code refers to, as in
//! `{oop("a password"{0x69ec1cff8})}`. A log also has the JVM's command line, its properties and
//! the name of every method that it compiled.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::element::{self, Element, Tag};
use super::{Index, line};
use crate::code::jit::{JitFile, Keep};
use crate::store::SharedSort;

/// Replaces each value from the heap in the lines of one listing by its class.
#[derive(Default)]
pub(super) struct HeapValues {
    /// Old JVMs print the line breaks in a string as they are, so it can span several lines.
    is_in_string: bool,
}

impl HeapValues {
    pub fn remove<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        const END: &str = "})}";
        if self.is_in_string && line::addressed(text).is_none() {
            self.is_in_string = !text.ends_with(END);
            return "".into();
        }
        self.is_in_string = false;
        let Some((before, object)) = text.split_once("{oop(") else { return text.into() };
        if object.starts_with('"') {
            self.is_in_string = !object.ends_with(END);
            return format!("{before}{{oop(a 'java/lang/String')}}").into();
        }
        // The value of a Class or a MemberName is the name of a class or a method.
        let names_code = ["a 'java/lang/Class'", "a 'java/lang/invoke/"];
        match object.split_once(" = ") {
            Some((boxed, _)) if !names_code.iter().any(|class| object.starts_with(class)) => {
                format!("{before}{{oop({boxed})}}").into()
            }
            _ => text.into(),
        }
    }
}

/// Decides line by line what a small archive holds of the JVM's output. Unknown lines are dropped.
struct Excerpt<'a> {
    /// The numbers of the compilations that keep their code.
    kept_ids: &'a BTreeSet<u32>,
    /// The addresses of the methods that keep their name.
    named: BTreeSet<u64>,
    /// Why the kept compilations were deoptimised.
    deopt_reasons: Vec<&'a str>,
    is_in_kept_trap: bool,
}

impl Excerpt<'_> {
    /// The part of a line outside a listing that says which machine ran, or where code lies.
    fn heading<'a>(&self, text: &'a str) -> &'a str {
        let is_needed = matches!(text, "[/MachCode]" | "[/Disassembly]")
            || text.contains(" for linux-") && text.contains(" JRE (")
            || line::labelled_range(text).is_some();
        match text {
            _ if text.starts_with("Compiled method") => "Compiled method",
            _ if is_needed => text,
            _ => "",
        }
    }

    fn tags(&mut self, tags: &str) -> String {
        let is_needed = match element::tags(tags).next() {
            Some(Tag::Start(element)) if element.name() == "nmethod" => {
                let is_named =
                    element.code_range().is_some_and(|it| self.named.contains(&it.start));
                return if is_named { tags.into() } else { without_method_name(tags) };
            }
            Some(Tag::Start(element)) => self.needs(&element),
            Some(Tag::End(tag)) => {
                tag.starts_with("print_") || matches!(&*tag, "tty" | "uncommon_trap")
            }
            None => false,
        };
        if is_needed { tags.into() } else { String::new() }
    }

    fn needs(&mut self, element: &Element) -> bool {
        if element.name() == "jvms" {
            return self.is_in_kept_trap;
        }
        let is_kept = element.number("compile_id").is_some_and(|id| self.kept_ids.contains(&id));
        self.is_in_kept_trap = is_kept && element.name() == "uncommon_trap";
        match element.name() {
            "hotspot_log" | "tty" => true,
            "print_nmethod" | "uncommon_trap" | "make_not_entrant" => is_kept,
            "dependency_failed" => element.text("witness").is_some_and(|witness| {
                self.deopt_reasons.iter().any(|reason| reason.contains(&witness))
            }),
            _ => false,
        }
    }
}

fn without_method_name(tag: &str) -> String {
    let Some((before, rest)) = tag.split_once(" method='") else { return tag.into() };
    let after = rest.split_once('\'').map_or("/>", |(_, after)| after);
    format!("{before} method='? ? ()V'{after}")
}

impl Index {
    /// What a small archive holds of the log, whose content is `bytes`.
    pub fn excerpt(&self, log: &JitFile, bytes: &[u8], keep: &[Keep]) -> Option<Vec<u8>> {
        let methods = || self.methods.iter().zip(keep);
        let kept = methods().filter(|(_, keep)| **keep == Keep::Code);
        let kept_ids = BTreeSet::from_iter(kept.filter_map(|(method, _)| method.id));
        let named = log.loads().iter().zip(keep).filter(|(_, keep)| **keep != Keep::Nothing);
        let deopts = kept_ids.iter().filter_map(|&id| self.deopts.of(id));
        let mut excerpt = Excerpt {
            kept_ids: &kept_ids,
            named: named.map(|(load, _)| load.address.0).collect(),
            deopt_reasons: deopts.filter_map(|deopts| deopts.end.as_deref()).collect(),
            is_in_kept_trap: false,
        };
        let mut listings = Vec::from_iter(methods().filter_map(|(method, &keep)| {
            // A stub has no number, and only its listing announces it.
            let is_kept = keep == Keep::Code || keep == Keep::Name && method.id.is_none();
            Some((&method.listing.as_ref()?.bytes, is_kept))
        }));
        listings.shared_sort_by_key(|(range, _)| range.start);

        let mut listings = listings.into_iter().peekable();
        let mut values = HeapValues::default();
        let mut result = Vec::new();
        let mut position = 0;
        let output = bytes.get(..self.compile_log.start as usize)?;
        for raw in output.split_inclusive(|&byte| byte == b'\n') {
            while listings.next_if(|(range, _)| range.end <= position).is_some() {}
            let listing = listings.peek().filter(|(range, _)| range.contains(&position));
            position += raw.len() as u64;
            let raw = String::from_utf8_lossy(raw);
            let (text, tags) = line::split(&raw);
            let text = match listing {
                Some((_, true)) => values.remove(&line::unescape(text)).into_owned(),
                Some((_, false)) => String::new(),
                None => line::unescape(excerpt.heading(text)).into_owned(),
            };
            let tags = excerpt.tags(tags);
            if !text.is_empty() || !tags.is_empty() {
                result.extend(format!("{}{tags}\n", quick_xml::escape::escape(text)).bytes());
            }
        }
        let tasks = self.compile_log.tasks(log)?;
        for task in kept_ids.iter().filter_map(|id| tasks.get(id)) {
            result.extend(bytes.get(task.start as usize..task.end as usize)?);
            result.extend(b"</task>\n");
        }
        Some(result)
    }
}

#[cfg(test)]
mod tests {
    use super::HeapValues;

    #[test]
    fn values_from_the_heap_give_way_to_their_class() {
        let mut values = HeapValues::default();
        for (printed, shown) in [
            (r#"; {oop("a \x0A "secret"{0x69e})}"#, "; {oop(a 'java/lang/String')}"),
            ("; {oop(a 'java/lang/Long'{0x1} = 42)}", "; {oop(a 'java/lang/Long'{0x1})}"),
            ("; {oop(a 'java/lang/Class'{0x1} = 'M')}", "; {oop(a 'java/lang/Class'{0x1} = 'M')}"),
            ("0x10: mov ; {oop(\"first line", "0x10: mov ; {oop(a 'java/lang/String')}"),
            ("# second line", ""),
            ("; third line\"{0x69e})}", ""),
            ("; {oop(NULL)}", "; {oop(NULL)}"),
        ] {
            assert_eq!(values.remove(printed), shown);
        }
    }
}
