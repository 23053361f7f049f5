//! Fixed seeds, each in a process of its own.

use std::process::Command;

/// Returns what it printed, and its trace.
fn simulate(seed: u64) -> (String, Vec<u8>) {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_scoregate-simulation"));
    let output = command.args(["--seed", &seed.to_string(), "--trace"]).arg(trace.path()).output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{printed}");
    (printed, std::fs::read(trace).unwrap())
}

#[test]
fn a_seed_replays_byte_for_byte_and_another_runs_differently() {
    let traces = [1, 1, 2, 2].map(|seed| simulate(seed).1);
    assert!(traces[0] == traces[1] && traces[2] == traces[3], "compare two runs with --trace");
    assert!(traces[0] != traces[2]);
}

#[test]
fn every_kind_of_fault_strikes_and_nothing_is_lost_doubled_or_wrong() {
    let mut printed: String = (3..=6).map(|seed| simulate(seed).0).collect();
    let kinds = "Crash Stop Freeze LedgerIsDown ClockJumps RankerIsFlushed StatementFails StatementIsSlow
        CommitIsLost AnswerIsLost AnswerIsSlow CrashAfterCommit RankerFails RankerIsSlow";
    // Any change to the source deals the faults anew, so a rare kind may need more seeds.
    let mut further = 7..=20;
    for kind in kinds.split_whitespace() {
        while !printed.contains(&format!("\"{kind}\"")) {
            printed +=
                &simulate(further.next().unwrap_or_else(|| panic!("{kind} never struck:\n{printed}"))).0;
        }
    }
}
