use mqflow_testkit::{Signal, wait_until};

use crate::sample::Sample;

const SALES_READ: &str = "north,1,2024-05-20 09:00:00\nsouth,8,2024-05-20 09:00:10\n\
                          north,3,2024-05-20 09:00:20\nsouth,6,2024-05-20 09:00:30\n";
const SALES_NEW: &str =
    "north,3,2024-05-20 09:00:40\nnorth,0,2024-05-20 09:00:50\nwest,7,2024-05-20 09:09:00\n";
const OWNERS_READ: &str = r#"{"op":"c","after":{"shop":"south","name":"Ann"}}
{"op":"c","after":{"shop":"north","name":"Ann"}}
"#;
/// The first is a repeat, which must have no effect.
const OWNERS_NEW: &str = r#"{"op":"c","after":{"shop":"south","name":"Ann"}}
{"op":"d","before":{"shop":"north","name":"Ann"}}
{"op":"u","before":{"shop":"south","name":"Ann"},"after":{"shop":"south","name":"Bo"}}
"#;

/// By statement. Each would give other rows with no state.
const EXPECTED: &str = "
    -U[best, 6, 2]; +U[best, 7, 2]
    +I[few, 3]
    +I[first, west, 7]
    +U[name, Ann, south]; -D[name, Ann, south]; +I[name, Bo, south]
    +I[near, 1, 3]; +I[near, 3, 3]; +I[near, 1, 0]; +I[near, 3, 0]; +I[near, 3, 0]
    -U[owned, Ann, 8]; -U[owned, Ann, 6]; +U[owned, Bo, 8]; +U[owned, Bo, 6]
    +I[rise, north, 1, 3]
    +I[running, south, 14]; +I[running, north, 7]; +I[running, north, 6]
    +I[sorted, 6]; +I[sorted, 3]; +I[sorted, 0]
    -U[total, north, 4, 2, 3]; +U[total, north, 7, 2, 3]
    -U[total, north, 7, 2, 3]; +U[total, north, 7, 3, 3]; +I[total, west, 7, 1, 7]
    +I[version, 6, 3]";

#[test]
fn every_operator_without_windows_goes_on_from_its_state() {
    let job = Sample::with_state("operators").job;
    job.write("sales/a", SALES_READ);
    job.write("sales/b", SALES_NEW);
    job.write("owners/a", OWNERS_READ);
    job.write("owners/b", OWNERS_NEW);
    let mut expected: Vec<_> = EXPECTED.trim().split([';', '\n']).map(str::trim).collect();
    let running = job.spawn();
    wait_until("the rows have arrived", || {
        !running.is_running() || running.stdout().lines().count() >= expected.len()
    });
    let outcome = running.stop(Signal::TERM).success();
    let mut rows = outcome.lines();
    rows.sort_unstable();
    expected.sort_unstable();
    assert_eq!(rows, expected, "{outcome}");
}
