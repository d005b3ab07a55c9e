//! CPython 3.12 and later. A function's trampoline is called `py::Shape.area:/app/shapes.py`.

use super::Runtime;

pub(super) const RUNTIME: Runtime = Runtime { source_name, ..Runtime::PLAIN };

fn source_name(name: &str) -> Option<&str> {
    let (function, file) = name.strip_prefix("py::")?.split_once(':')?;
    // `py::detail::cast` is C++.
    (!file.starts_with(':')).then_some(function)
}
