//! Two scripts on the same input. Both start with no state, so the period has no edges.

use std::sync::Arc;

use mqflow_connector_api::{Moment, Period};
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_types::{Field, Row, SqlType, Value};

use super::Placed;
use super::ledger::{Keep, Ledger};
use super::output::Output;
use super::recorder::Recording;
use super::report::{Finding, Report};
use super::subject::Subject;
use crate::results::{Difference, Shape, counted};

/// A message that is stamped within the period can still arrive between two replays.
const MOST_REPEATS: usize = 4;

type Side<'a, 'b> = (&'b Subject<'a>, &'b Arc<Output>);

pub fn compare<'a>(subjects: [&Subject<'a>; 2], start: i64) -> Placed<'a, Report> {
    let period = Period::between(Moment::Time(start), Moment::Time(super::now()));
    let names = subjects.map(|subject| subject.script.path.display().to_string());
    let [own, mut theirs] =
        subjects.map(|it| Vec::from_iter(Output::all_of(&it.plan).into_iter().map(Arc::new)));
    let is_timed = own.iter().any(|output| subjects[0].is_timed(output));
    // A new version often writes to a new table.
    let is_one_each = own.len() == 1 && theirs.len() == 1;
    let lone = |output: &Output, name: &str| {
        let mut finding = Finding::new(&output.title);
        finding.faults.push(format!("only {name} writes it"));
        finding
    };
    let mut findings = Vec::new();
    for output in &own {
        let Some(twin) = theirs.iter().position(|it| is_one_each || it.title == output.title)
        else {
            findings.push(lone(output, &names[0]));
            continue;
        };
        let twin = theirs.remove(twin);
        let sides = [(subjects[0], output), (subjects[1], &twin)];
        let recordings = replay_both(sides, period)?;
        let finding = judge(sides, &recordings, [&names[0], &names[1]]);
        findings.push(finding.map_err(|failure| (subjects[0].script, failure))?);
    }
    findings.extend(theirs.iter().map(|output| lone(output, &names[1])));
    Ok(Report { start: is_timed.then_some(start), findings })
}

/// Goes on until both have read the same, or one reads the same before and after the other.
fn replay_both<'a>(sides: [Side<'a, '_>; 2], period: Period) -> Placed<'a, [Recording; 2]> {
    let replay = |(subject, output): Side<'a, '_>| {
        subject.replay(output, period, Keep::Rows).map_err(|failure| (subject.script, failure))
    };
    let mut both = [replay(sides[0])?, replay(sides[1])?];
    for side in [0, 1].into_iter().cycle().take(MOST_REPEATS) {
        if both[0].tally.has_input_of(&both[1].tally) {
            return Ok(both);
        }
        let before = std::mem::replace(&mut both[side], replay(sides[side])?);
        if before.tally == both[side].tally {
            return Ok(both);
        }
    }
    let failure = Failure::fatal("the input of the period keeps changing between the replays")
        .with_help("messages with old times are arriving, or old ones expire: try again later");
    Err((sides[0].0.script, failure))
}

fn judge(sides: [Side; 2], recordings: &[Recording; 2], names: [&str; 2]) -> Outcome<Finding> {
    let outputs = sides.map(|(_, output)| output);
    let mut finding = Finding::new(&outputs[0].title);
    for (((subject, output), other), name) in sides.iter().zip([outputs[1], outputs[0]]).zip(names)
    {
        let alone = output.shape.names().filter(|it| other.shape.names().all(|name| name != *it));
        finding.faults.extend(alone.map(|column| format!("only {name} has the column `{column}`")));
        for (column, cause) in &output.left_out {
            finding.leave_out_column(&output.shape.fields[*column].name, cause);
        }
        subject.notes_on_input(output).for_each(|note| finding.note("note", note));
        output.lineage.warnings.iter().for_each(|warning| finding.note("warning", warning));
    }
    let [first, second] = recordings.each_ref().map(|it| &it.tally);
    if !first.has_input_of(second) {
        let (first, second) = (counted(first.messages(), "message"), second.messages());
        finding.note("note", format!("the scripts read other input: {first} and {second}"));
    }

    let (shape, columns) = common_shape(outputs);
    finding.has_rows = recordings[0].ledger.entries().next().is_some();
    if !shape.fields.is_empty() {
        let rows_of = |side: usize| {
            let columns = Vec::from_iter(columns.iter().map(|pair| pair[side]));
            rows_in(&shape, &outputs[side].shape, &columns, &recordings[side].ledger)
        };
        let difference = Difference::between(&rows_of(0)?, &rows_of(1)?, &shape, &[]);
        finding.same = difference.same;
        finding.show(&difference, &shape, names)?;
    }
    Ok(finding)
}

/// The columns that both have and compare, and their indexes on each side. One whose types differ
/// is compared as text.
fn common_shape([own, other]: [&Arc<Output>; 2]) -> (Shape, Vec<[usize; 2]>) {
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for (at, field) in own.shape.fields.iter().enumerate() {
        let twin = other.shape.names().position(|name| name == field.name);
        let Some(twin) = twin.filter(|it| own.is_compared(at) && other.is_compared(*it)) else {
            continue;
        };
        let is_alike = field.sql_type == other.shape.fields[twin].sql_type;
        fields.push(if is_alike {
            field.clone()
        } else {
            Field::new(&field.name, SqlType::STRING)
        });
        columns.push([at, twin]);
    }
    let key = own.shape.key.iter().map(|key| columns.iter().position(|pair| pair[0] == *key));
    let key = key.collect::<Option<_>>().unwrap_or_default();
    (Shape { fields, key, zone: own.shape.zone }, columns)
}

fn rows_in(common: &Shape, own: &Shape, columns: &[usize], ledger: &Ledger) -> Outcome<Vec<Row>> {
    let mut rows = Vec::from_iter(ledger.entries().map(|_| Row::new()));
    for (field, &column) in common.fields.iter().zip(columns) {
        let mut values = Vec::from_iter(ledger.entries().map(|it| vec![it.row[column].clone()]));
        if field.sql_type != own.fields[column].sql_type {
            let alone = Shape { fields: vec![own.fields[column].clone()], ..own.clone() };
            let texts = alone.cells(&alone.columns(&values)?)?.into_iter().flatten();
            let present = values.iter_mut().zip(texts).filter(|(value, _)| !value[0].is_null());
            present.for_each(|(value, text)| value[0] = Value::Text(text));
        }
        rows.iter_mut().zip(values).for_each(|(row, value)| row.extend(value));
    }
    Ok(rows)
}
