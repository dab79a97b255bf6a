//! What is shown in place of one sink.

use arrow::array::ArrayRef;
use mqflow_runtime::failure::Outcome;
use mqflow_types::Rows;

use crate::results::{Grid, Shape, counted};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Style {
    /// Aligned columns
    Table,
    /// One JSON object a line
    Json,
}

pub struct View {
    title: String,
    shape: Shape,
    limit: usize,
    count: usize,
    form: Form,
}

enum Form {
    Table(Grid),
    Json(String),
}

impl View {
    pub fn new(title: String, shape: Shape, limit: usize, style: Style) -> Self {
        let form = match style {
            Style::Table => Form::Table(Grid::new(&title, ["op"].into_iter().chain(shape.names()))),
            Style::Json => Form::Json(String::new()),
        };
        Self { title, shape, limit, count: 0, form }
    }

    pub fn room(&self) -> usize {
        self.limit - self.count
    }

    pub fn add(&mut self, rows: &Rows) -> Outcome<()> {
        let count = rows.messages.len().min(self.room());
        if count == 0 {
            return Ok(());
        }
        let columns: Vec<ArrayRef> = rows.columns.iter().map(|it| it.slice(0, count)).collect();
        let ops = (0..count).map(|row| rows.kind(row).symbol());
        match &mut self.form {
            Form::Table(grid) => {
                let cells = self.shape.cells(&columns);
                for (op, cells) in ops.zip(cells.map_err(|it| it.with_help("try --output json"))?) {
                    grid.push([op].into_iter().chain(cells.iter().map(String::as_str)));
                }
            }
            Form::Json(lines) => {
                let table = serde_json::Value::from(self.title.as_str());
                let objects = self.shape.json(&columns);
                let help = "only --output table can show this row";
                for (op, object) in ops.zip(objects.map_err(|it| it.with_help(help))?) {
                    *lines += &format!("{{\"table\":{table},\"op\":\"{op}\",\"row\":{object}}}\n");
                }
            }
        }
        self.count += count;
        Ok(())
    }

    /// The rows added since the last call. Among other tables, each piece needs its heading.
    pub fn take_text(&mut self, is_among_others: bool) -> String {
        match &mut self.form {
            Form::Table(grid) => grid.take_text(is_among_others),
            Form::Json(lines) => std::mem::take(lines),
        }
    }

    pub fn summary(&self) -> String {
        let limit = if self.room() == 0 { ", which is the --limit" } else { "" };
        format!("{}: {}{limit}", self.title, counted(self.count, "row"))
    }
}
