//! The rule for which code is the user's own.

/// Code is foreign if its object's path, its source file's path or its name matches one of these.
#[rustfmt::skip]
const FOREIGN: &[&str] = &[
    // The system's libraries and headers.
    "/lib/*", "/lib64/*", "/usr/lib*", "/usr/local/lib*", "/usr/include/*", "/usr/local/include/*",
    "/usr/share/*", "*/libc.so*", "*/libm.so*", "*/ld-*.so*", "[*]", "*@plt", "*.plt_call.*",
    // Standard libraries.
    "*/include/c++/*", "*/lib/gcc/*", "*/lib/clang/*", "*/libstdc++.so*", "*/libc++.so*", "std::*",
    "__gnu_cxx::*", "/rustc/*", "core::*", "alloc::*", "<std::*", "<core::*", "<alloc::*", "*/go/src/runtime/*",
    "java.*", "javax.*", "jdk.*", "sun.*", "com.sun.*", "node:*", "* node:*", "* ext:*", "*] System.*",
    // Installed packages.
    "*/.cargo/registry/*", "*/node_modules/*", "*/site-packages/*", "*/go/pkg/mod/*",
    // Runtimes, and the code that they generate for themselves.
    "*/node", "*/libnode.so*", "*/deno", "*/bun", "Builtin:*", "BytecodeHandler:*", "Stub:*", "RegExp:*",
    "*/java", "*/libjvm.so", "*/libjli.so", "*/libjava.so", "Interpreter", "StubRoutines*", "*table stub*",
    "*table chunks*", "I2C/C2I adapters*", "*_arraycopy", "*Blob", "call_stub", "*/luajit*", "*/libluajit*",
    "*/bin/python*", "*/libpython*", "*/bin/ruby*", "*/libruby*", "*/libcoreclr.so", "*/libclrjit.so",
    "*/jittui-node*",
];

/// The user's changes to the rule. In a pattern, `*` stands for any text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnCode {
    /// Code that matches one of these is the user's own, whatever else it matches.
    pub own: Vec<String>,
    /// Code that matches one of these is foreign too.
    pub foreign: Vec<String>,
}

impl OwnCode {
    /// Whether code with these paths and names is the user's own. This is never called for kernel
    /// code.
    pub fn is_own(&self, texts: &[&str]) -> bool {
        let applies = |pattern: &str| texts.iter().any(|text| matches(pattern, text));
        self.own.iter().any(|it| applies(it)) || !self.foreign_patterns().any(applies)
    }

    pub fn foreign_patterns(&self) -> impl Iterator<Item = &str> {
        self.foreign.iter().map(String::as_str).chain(FOREIGN.iter().copied())
    }

    /// The rule in a few words, with the user's changes.
    pub fn summary(&self) -> String {
        let mut text =
            "all but the kernel, runtimes, and system, standard and installed libraries".to_owned();
        for (patterns, words) in
            [(&self.foreign, "; also foreign: "), (&self.own, "; always own: ")]
        {
            if !patterns.is_empty() {
                text = text + words + &patterns.join(" ");
            }
        }
        text
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    let after = |text, part| str::split_once(text, part).map(|(_, after)| after);
    inside.is_some_and(|text| middle.split('*').try_fold(text, after).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_and_runtimes_are_foreign_and_the_users_patterns_outrank_that() {
        let default = OwnCode::default();
        for own in
            ["/usr/bin/zstd", "/usr/src/app/lib/a.js", "JS:*run /app/a.js:1:2", "Shop.sum(int)"]
        {
            assert!(default.is_own(&[own]), "{own}");
        }
        for foreign in [
            "/usr/lib/gcc/x86_64-linux-gnu/12/include/emmintrin.h",
            "/opt/node/bin/node",
            "JS:~require node:internal/modules/helpers:1:2",
            "java.util.HashMap.get(java.lang.Object)",
            "memcpy@plt",
        ] {
            assert!(!default.is_own(&["/home/me/app", foreign]), "{foreign}");
        }
        let changed =
            OwnCode { own: vec!["*/libzstd*".into()], foreign: vec!["*/vendor/*.c".into()] };
        assert!(changed.is_own(&["/usr/lib/libzstd.so.1"]) && changed.is_own(&["/a/vendor/b.h"]));
        assert!(!changed.is_own(&["/a/vendor/b.c"]));
    }
}
