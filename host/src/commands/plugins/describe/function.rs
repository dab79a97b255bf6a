//! What `mqflow plugins describe` says of a function.

use mqflow_connector_api::{FunctionKind, FunctionSpec};

pub fn traits(spec: &FunctionSpec) -> Vec<String> {
    let kind = format!("Its kind is {}.", spec.kind);
    let aliases = spec.classes.iter().skip(1).map(|class| format!("It also stands for `{class}`."));
    let declared = spec.signatures.iter().filter(|_| !spec.binds);
    let is_aggregate = spec.kind == FunctionKind::Aggregate;
    let notes = [
        (spec.binds, "It works out its signature from each call's types."),
        (!spec.is_deterministic, "It is not deterministic."),
        (
            is_aggregate && spec.retracts,
            "It retracts, so it takes updates and bounded OVER frames.",
        ),
        (is_aggregate && !spec.retracts, "It cannot retract, so it takes only inserts."),
        (is_aggregate && spec.merges, "It merges, so it works in HOP, CUMULATE and SESSION."),
        (is_aggregate && !spec.merges, "It cannot merge, as HOP, CUMULATE and SESSION need."),
    ];
    let notes = notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_owned());
    let signatures = declared.map(|signature| format!("`{signature}`"));
    [kind].into_iter().chain(aliases).chain(signatures).chain(notes).collect()
}
