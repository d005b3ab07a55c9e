//! Java methods, named as perf names them: `Sieve.fib(int)`, without the return type.

use crate::code::Name;

/// As [`demangle`], with the signature as the linkage name.
pub fn name(signature: &str) -> Option<Name> {
    Some(Name { linkage: Some(signature.into()), ..demangle(signature)?.into() })
}

/// The name for a JVMTI signature such as `LSieve;fib(I)J`; `None` for anything else.
pub fn demangle(signature: &str) -> Option<String> {
    let (class, rest) = signature.strip_prefix('L')?.split_once(';')?;
    let (method, descriptor) = rest.split_at(rest.find('(')?);
    method_name(class, method, descriptor)
}

/// `descriptor` is as in a class file: `([ZLjava/lang/String;)V`.
pub fn method_name(class: &str, method: &str, descriptor: &str) -> Option<String> {
    let (mut rest, _result) = descriptor.strip_prefix('(')?.split_once(')')?;
    let mut parameters = Vec::new();
    while !rest.is_empty() {
        let element = rest.trim_start_matches('[');
        let dimensions = rest.len() - element.len();
        let (name, after) = match element.strip_prefix('L') {
            Some(class) => class.split_once(';')?,
            None => (primitive(element.chars().next()?)?, &element[1..]),
        };
        parameters.push(format!("{name}{}", "[]".repeat(dimensions)));
        rest = after;
    }
    Some(format!("{class}.{method}({})", parameters.join(", ")).replace('/', "."))
}

fn primitive(code: char) -> Option<&'static str> {
    Some(match code {
        'B' => "byte",
        'C' => "char",
        'D' => "double",
        'F' => "float",
        'I' => "int",
        'J' => "long",
        'S' => "short",
        'Z' => "boolean",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn signatures_read_as_in_perf() {
        for (signature, name) in [
            ("LSieve;fib(I)J", "Sieve.fib(int)"),
            ("Ljava/util/Arrays;fill([ZZ)V", "java.util.Arrays.fill(boolean[], boolean)"),
            ("La/B$C;<init>([[La/List;DS)V", "a.B$C.<init>(a.List[][], double, short)"),
            ("LLoop;run()V", "Loop.run()"),
        ] {
            assert_eq!(demangle(signature).as_deref(), Some(name));
        }
    }

    #[test]
    fn other_names_are_left_alone() {
        for name in ["Interpreter", "LoadIC", "LA;::run", "LA;f(int)", "LA;f([)V", "LA;f(é)V"] {
            assert_eq!(demangle(name), None, "{name}");
        }
    }
}
