#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| jittui::fuzz::jit_log(bytes));
