//! CPython 3.12 and later. A function's trampoline is called `py::Shape.area:/app/shapes.py`.

use super::{Runtime, Work};

pub(super) const RUNTIME: Runtime = Runtime {
    source_name,
    native_code: &["^python3", "^libpython3"],
    native_work: &[
        (Work::Interpreter, &["^_PyEval_EvalFrame", "^_TAIL_CALL_"]),
        (Work::Gc, &["^gc_", "^_PyGC_", "^visit_"]),
    ],
    generated_work: &[(Work::Interpreter, &["^py::"])],
    ..Runtime::PLAIN
};

fn source_name(name: &str) -> Option<&str> {
    let (function, file) = name.strip_prefix("py::")?.split_once(':')?;
    // `py::detail::cast` is C++.
    (!file.starts_with(':')).then_some(function)
}
