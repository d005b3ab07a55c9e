use super::{source_name, starts_stack, tier, v8};

#[test]
fn the_tiers_of_a_function_have_one_name() {
    for (name, common, label) in [
        ("JS:~f a.js:1:2", "JS:f a.js:1:2", "Ignition"),
        ("JS:^f a.js:1:2", "JS:f a.js:1:2", "Sparkplug"),
        ("JS:+'f a.js:1:2", "JS:f a.js:1:2", "Maglev"),
        ("JS:o+f a.js:1:2", "JS:f a.js:1:2", "Maglev OSR"),
        ("JS:o*'f a.js:1:2", "JS:f a.js:1:2", "TurboFan OSR"),
        ("JS:*open a.js:1:2", "JS:open a.js:1:2", "TurboFan"),
        ("LazyCompile:*f a.js:1", "JS:f a.js:1", "TurboFan"),
        ("InterpretedFunction:f a.js:1", "JS:f a.js:1", "Ignition"),
        ("Script:~ a.js:1:1", "Script: a.js:1:1", "Ignition"),
        ("JS:sum-5-liftoff", "JS:sum-5", "Liftoff"),
        ("JSC-FTL: f#Ab3dEf", "f#Ab3dEf", "FTL"),
        ("Ion: f (a.js:1:2)", "f (a.js:1:2)", "Ion"),
        ("void [A] P::F(!!0[])[OptimizedTier1OSR]", "void [A] P::F(!!0[])", "OptimizedTier1OSR"),
        ("void [A] P::F()[QuickJitted]", "void [A] P::F()", "QuickJitted"),
    ] {
        assert_eq!(tier(name), Some((common.into(), label)));
    }
}

#[test]
fn other_names_have_no_tier() {
    for name in [
        "main",
        "JS:f",
        "JS:of",
        "Script::~Script",
        "A::~A",
        "RegExp:^a+",
        "Interpreter",
        "f(int)[abi:cxx11]",
    ] {
        assert_eq!(tier(name), None, "{name}");
    }
}

#[test]
fn only_optimised_javascript_can_deoptimise() {
    let names = ["JS:*f", "JS:+f", "JS:o*f", "JS:o+f", "JS:^f", "JS:f-1-turbofan", "f"];
    assert_eq!(names.map(v8::is_optimised), [true, true, true, true, false, false, false]);
}

#[test]
fn a_source_name_has_nothing_that_a_runtime_adds() {
    for (name, expected) in [
        ("JS:*norm /my app/a.js:1:14", "norm"),
        ("JS:o*get size /a.js:1:14", "size"),
        ("JS:~get /my app/a.js:1:14", "get"),
        ("JS:^ /a.js:1:1", ""),
        ("JS:sum-5-liftoff", "sum"),
        ("Builtin:StringEqual", "StringEqual"),
        ("JSC-FTL: f#Ab3dEf", "f"),
        ("Ion: f (a.js:1:2)", "f"),
        ("int64 [App] Program::Fib(int32[])[OptimizedTier1]", "Program::Fib"),
        ("py::Shape.area:/app/shapes.py", "Shape.area"),
        ("py::detail::cast", "py::detail::cast"),
        ("a.A.mix(int[], long)", "a.A.mix"),
        ("int a.A.mix(int[], long)", "a.A.mix"),
        ("runtime.memmove.abi0", "runtime.memmove"),
        ("apply(int (*)(int))", "apply"),
        ("main::{lambda(int)#1}::operator()", "main::{lambda(int)#1}::operator()"),
    ] {
        assert_eq!(source_name(name), expected);
    }
}

#[test]
fn the_roots_of_gos_stacks_are_known_under_both_names() {
    let names = ["runtime.goexit", "runtime.goexit.abi0", "runtime.mstart.abi0", "runtime.main"];
    assert_eq!(names.map(starts_stack), [true, true, true, false]);
}
