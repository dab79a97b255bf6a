//! Flink's own connector and ours run the same scripts, each on a database of its own.

use std::iter::zip;

use mqflow_testkit::database::Vendor;
use mqflow_testkit::{Job, flink};

use crate::tables::{Output, Tables};

/// One test, as Flink takes long to start.
#[test]
fn every_type_is_stored_scanned_and_looked_up_as_flink_does() {
    let scratch = Job::new("");
    let tables = |engine: &str| {
        Vendor::ALL.map(|it| Tables::new(it, &scratch.dir().join(engine).join(it.name())))
    };
    let (flinks, ours) = (tables("flink"), tables("mqflow"));
    let scripts = Vec::from_iter(flinks.iter().flat_map(|it| [it.writing(), it.reading(it)]));
    flink::run(flink::JDBC, &scripts);

    let mut faults = Vec::new();
    for (vendor, (flinks, ours)) in zip(Vendor::ALL, zip(&flinks, &ours)) {
        // We read what Flink wrote, so that a fault in writing cannot hide one in reading.
        let steps: [(_, fn(&Tables) -> _); 2] =
            [(ours.writing(), Tables::stored), (ours.reading(flinks), Tables::found)];
        for (script, outputs) in steps {
            let (expected, outcome) = (outputs(flinks), Job::new(&script).run());
            for Output { name, due_rows, rows } in &expected {
                assert_eq!(rows.len(), *due_rows, "Flink's {name} in {vendor:?}: {rows:?}");
            }
            if !outcome.status.success() {
                faults.push(format!("{vendor:?}: {outcome}"));
                continue;
            }
            for (expected, found) in zip(expected, outputs(ours)) {
                let place = |fault| format!("{vendor:?}, {}: {fault}", found.name);
                faults.extend(differences(&expected, &found).into_iter().map(place));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn differences(flinks: &Output, ours: &Output) -> Vec<String> {
    let widths = |output: &Output| Vec::from_iter(output.rows.iter().map(Vec::len));
    if widths(flinks) != widths(ours) {
        return vec![format!("Flink has {:?}\nand we have {:?}", flinks.rows, ours.rows)];
    }
    let rows = zip(&flinks.rows, &ours.rows);
    let cells =
        rows.flat_map(|(flinks, ours)| zip(flinks, ours).map(|it| (flinks[0].as_str(), it)));
    let unequal = cells.filter(|(_, (flinks, ours))| flinks != ours);
    unequal.map(|(row, (flinks, ours))| format!("{row}: Flink has {flinks}, we {ours}")).collect()
}
