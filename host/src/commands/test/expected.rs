//! The files of `--expect`: read before the run, and checked or written after it.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_types::Row;

use super::flags::{Args, TableFile, check_names};
use super::json::{self, Reading};
use super::lines;
use crate::commands::print;
use crate::results::{Collected, Difference, Shape, counted, escape};

pub struct Expectations<'a>(Vec<(&'a Collected, Wish<'a>)>);

enum Wish<'a> {
    None,
    Rows(&'a Path, Vec<Row>),
    Update(&'a Path),
}

impl<'a> Expectations<'a> {
    pub fn new(args: &'a Args, sinks: &'a [Collected]) -> Outcome<Self> {
        let titles = sinks.iter().map(|sink| sink.title.as_str()).collect();
        check_names("--expect", &args.expected, "writes", &titles)?;
        if args.update {
            check_overwriting(args)?;
        }
        let mut seen = BTreeSet::new();
        let mut wish = |Collected { title, shape, .. }: &'a Collected| {
            let files = Vec::from_iter(args.expected.iter().filter(|it| it.table == *title));
            let cause = match files[..] {
                [] => return Ok(Wish::None),
                [_] if !seen.insert(title) => "which the script declares with other columns later",
                [file] if args.update => return Ok(Wish::Update(&file.path)),
                [file] => return Ok(Wish::Rows(&file.path, read(&file.path, shape)?)),
                _ => "and does so twice, but a table has one file",
            };
            Err(Failure::invalid(format_args!("--expect names `{title}`, {cause}")))
        };
        sinks.iter().map(|sink| Ok((sink, wish(sink)?))).collect::<Outcome<_>>().map(Self)
    }

    /// Once the job has finished.
    pub fn settle(&self) -> Outcome<()> {
        let mut differing = Vec::new();
        for (Collected { title, shape, table }, wish) in &self.0 {
            let (table, title) = (table.lock(), escape(title));
            let rows = counted(table.rows().count(), "row");
            let shown = |path: &Path| escape(&path.display().to_string());
            let verdict = match wish {
                Wish::None => format!("{rows}, not checked: add --expect {title}=FILE\n"),
                Wish::Update(path) => {
                    let verb =
                        if write(path, table.rows(), shape)? { "written to" } else { "as in" };
                    format!("{rows}, {verb} {}\n", shown(path))
                }
                Wish::Rows(path, expected) => {
                    match Difference::between(expected, table.rows(), shape, &[]) {
                        same if same.is_empty() => format!("{rows}, as in {}\n", shown(path)),
                        difference => {
                            differing.push(format!("`{title}`"));
                            let text = difference.text(shape, ["expected", "actual"])?;
                            format!("{rows}, NOT as in {}\n{text}\n", shown(path))
                        }
                    }
                }
            };
            print(&format!("{title}: {verdict}"))?;
        }
        if differing.is_empty() {
            return Ok(());
        }
        Err(Failure::fatal(format_args!("the rows of {} differ", differing.join(", ")))
            .with_help("if the job is right, --update writes its rows to the files"))
    }
}

fn read(path: &Path, shape: &Shape) -> Outcome<Vec<Row>> {
    let content = lines::read(path).map_err(|failure| match path.exists() {
        true => failure,
        false => failure.with_help("--update writes it from the job's rows"),
    })?;
    let row = |line| Reading::new(shape.zone).row(lines::text(line)?, &shape.fields);
    let records = lines::records(&content, None).into_iter();
    records.map(|(number, line)| row(line).map_err(lines::at_line(path, number))).collect()
}

/// Tells whether the file has changed. It is never left half written.
fn write<'a>(path: &Path, rows: impl Iterator<Item = &'a Row>, shape: &Shape) -> Outcome<bool> {
    let mut content = Vec::new();
    for row in rows {
        json::write_row(&mut content, row, &shape.fields);
        content.push(b'\n');
    }
    let (target, old) = (resolved(path), std::fs::metadata(path).ok());
    let is_as_long =
        old.as_ref().is_some_and(|it| it.is_file() && it.len() == content.len() as u64);
    if is_as_long && std::fs::read(path).is_ok_and(|old| old == content) {
        return Ok(false);
    }
    let replace = || -> std::io::Result<()> {
        let folder = target.parent().unwrap_or(&target);
        std::fs::create_dir_all(folder)?;
        let create = |path: &Path| std::fs::File::create_new(path);
        let mut draft = tempfile::Builder::new().make_in(folder, create)?;
        draft.write_all(&content)?;
        old.iter().try_for_each(|old| draft.as_file().set_permissions(old.permissions()))?;
        draft.persist(&target).map(drop).map_err(|failed| failed.error)
    };
    let cannot = |cause| Failure::fatal(format_args!("cannot write {}: {cause}", path.display()));
    replace().map(|()| true).map_err(cannot)
}

/// `--update` may replace only plain files that the command has no other use for.
fn check_overwriting(args: &Args) -> Outcome<()> {
    let inputs = args.inputs.iter().map(|input| &input.path);
    let schemas = args.schemas.iter().map(|(_, path)| path);
    let read = inputs.chain(schemas).chain(&args.job.flags.init).chain([&args.job.script]);
    let mut used = BTreeSet::from_iter(read.map(|path| resolved(path)));
    for TableFile { table, path } in &args.expected {
        let cause = if path.exists() && !path.is_file() {
            "it is not a plain file"
        } else if !used.insert(resolved(path)) {
            "the command names it twice"
        } else {
            continue;
        };
        return Err(Failure::invalid(format_args!("cannot update {}: {cause}", path.display()))
            .with_help(format_args!("give `{table}` a file of its own")));
    }
    Ok(())
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}
