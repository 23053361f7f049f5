//! Having this test also makes Cargo build the program for the end-to-end tests.

#[test]
fn a_bad_argument_is_named() {
    for (arguments, named) in [
        ("--mix sumbit", "--mix"),
        ("--retries 2", "from 0 to 1"),
        ("--players 0", "--players"),
        ("", "http://"),
    ] {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_scoregate-loadtest"));
        let output = command.arg("nowhere").args(arguments.split_whitespace()).output().unwrap();
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(named),
            "{output:?}"
        );
    }
}
