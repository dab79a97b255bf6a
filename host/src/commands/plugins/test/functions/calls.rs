//! A function that is open for one signature. Its own error is that row's, and so no fault here.

use mqflow_connector_api::{
    AccumulatorId, DataType, Error, Function, FunctionContext, FunctionInstance, FunctionKind,
    Result, Signature, Value,
};
use mqflow_formats::rows::sql_type_of;
use mqflow_types::SqlType;

use super::Parameters;
use crate::commands::plugins::test::samples::{Values, as_a_job_sees, shown};
use crate::commands::plugins::test::watch::Watch;

/// Of one call of a table function. An edge value may make millions.
const MOST_CELLS_CHECKED: usize = 10_000;

pub struct Calls {
    pub signature: Signature,
    pub arguments: Vec<SqlType>,
    pub is_aggregate: bool,
    /// Several for the columns of a table function.
    results: Vec<SqlType>,
    instance: FunctionInstance,
    watch: Watch,
}

impl Calls {
    pub fn open(
        function: &Function,
        signature: &Signature,
        parameters: &Parameters,
        watch: &Watch,
    ) -> Result<Self> {
        let kind = function.spec().kind;
        let results: Vec<&DataType> = match &signature.result {
            DataType::Row(columns) if kind == FunctionKind::Table && !columns.is_empty() => {
                columns.iter().map(|(_, column)| column).collect()
            }
            one => vec![one],
        };
        let in_sql = |data_type: &DataType| {
            sql_type_of(data_type).ok_or_else(|| {
                Error::fatal(format_args!("SQL has no type {data_type}"))
                    .with_help("declare another")
            })
        };
        let arguments = signature.arguments.iter().map(in_sql).collect::<Result<_>>()?;
        let results = results.into_iter().map(in_sql).collect::<Result<_>>()?;
        let context = FunctionContext::new(signature.clone(), parameters.clone());
        let instance =
            watch.time("open", || function.open(&context, usize::MAX)).map_err(|error| {
                error.at("`open` failed").with_help("give what it reads with --parameter KEY=VALUE")
            })?;
        let (signature, is_aggregate) = (signature.clone(), kind == FunctionKind::Aggregate);
        Ok(Self { signature, arguments, is_aggregate, results, instance, watch: watch.clone() })
    }

    /// All that it gives for this row alone; `None` if it returns an error.
    pub fn call(&mut self, row: &Values) -> Result<Option<Values>> {
        let outcome = match self.is_aggregate {
            true => self.fold(std::slice::from_ref(row)).map(|it| it.map(|value| vec![value])),
            false => self.evaluate(row),
        };
        outcome.map_err(|error| error.at(shown_row(row)))
    }

    /// An aggregate's result for these rows.
    pub fn fold(&mut self, rows: &[Values]) -> Result<Option<Value<'static>>> {
        let Some(id) = self.accumulator_of(rows)? else { return Ok(None) };
        self.value(id)
    }

    /// Sums of edge values overflow.
    pub fn fold_past_errors(&mut self, rows: &[Values]) -> Result<()> {
        let id = self.load(None)?;
        for row in rows.iter().flat_map(|row| [row, row]) {
            let outcome =
                self.change(id, std::slice::from_ref(row), true).and_then(|_| self.value(id));
            outcome
                .map_err(|error| error.at(format_args!("{} after other rows", shown_row(row))))?;
        }
        Ok(())
    }

    pub fn accumulator_of(&mut self, rows: &[Values]) -> Result<Option<AccumulatorId>> {
        let id = self.load(None)?;
        Ok(self.change(id, rows, true)?.map(|()| id))
    }

    pub fn change(&mut self, id: AccumulatorId, rows: &[Values], adds: bool) -> Result<Option<()>> {
        self.fill(rows);
        let name = if adds { "accumulate" } else { "retract" };
        unless_panic(self.watch.time(name, || self.instance.change(id, rows.len(), adds)))
    }

    pub fn value(&mut self, id: AccumulatorId) -> Result<Option<Value<'static>>> {
        let value = self.watch.time("value", || self.instance.value(id).map(Value::into_owned));
        unless_panic(value)?.map(|value| checked(&value, &self.results[0])).transpose()
    }

    pub fn save(&mut self, id: AccumulatorId) -> Result<Vec<u8>> {
        self.watch.time("Serialize", || self.instance.save(id).map(<[u8]>::to_vec))
    }

    pub fn load(&mut self, saved: Option<&[u8]>) -> Result<AccumulatorId> {
        self.watch.time("Deserialize", || self.instance.load(saved))
    }

    pub fn merge(&mut self, id: AccumulatorId, saved: &[u8]) -> Result<Option<()>> {
        unless_panic(self.watch.time("merge", || self.instance.merge(id, saved)))
    }

    fn evaluate(&mut self, row: &Values) -> Result<Option<Values>> {
        self.fill(std::slice::from_ref(row));
        let output = self.watch.time("eval", || self.instance.evaluate(1));
        let Some(output) = unless_panic(output)? else { return Ok(None) };
        let cells = (0..output.len().min(MOST_CELLS_CHECKED)).zip(self.results.iter().cycle());
        cells
            .map(|(at, sql_type)| checked(&output.values().value(at)?, sql_type).map(Some))
            .collect()
    }

    fn fill(&mut self, rows: &[Values]) {
        for (place, column) in self.instance.arguments().iter_mut().enumerate() {
            rows.iter().for_each(|row| column.push_value(&row[place]));
        }
    }
}

fn checked(value: &Value<'_>, sql_type: &SqlType) -> Result<Value<'static>> {
    as_a_job_sees(value, sql_type).map_err(|cause| {
        Error::fatal(cause)
            .with_help("return what the signature declares, or else NULL or an error")
    })
}

/// By the SDK's words for one that it has caught.
pub fn is_panic(error: &Error) -> bool {
    error.message.starts_with("the plugin panicked")
}

fn unless_panic<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if is_panic(&error) => {
            Err(error.with_help("for arguments that it cannot take, return NULL or an error"))
        }
        other => Ok(other.ok()),
    }
}

pub fn shown_row(row: &Values) -> String {
    format!("the row ({})", Vec::from_iter(row.iter().map(shown)).join(", "))
}
