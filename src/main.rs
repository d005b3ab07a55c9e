fn main() -> std::process::ExitCode {
    jittui::run()
}
