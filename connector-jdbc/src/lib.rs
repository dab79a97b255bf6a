//! The `jdbc` connector, on native clients.

mod database;
mod lookup;
mod mysql;
mod options;
mod postgres;
mod scan;
mod sides;
mod sink;
mod target;
mod url;
mod values;

use mqflow_connector_api::{
    Connector, Context, Descriptor, Lookup, LookupPlan, Reader, Result, SinkPlan, SourcePlan,
    Split, SplitFinder, Table, Writer, export_connectors,
};

use sides::{Sides, sides};

struct Jdbc;

fn sides_of(table: &Table) -> Result<Box<dyn Sides>> {
    match url::kind_of(table.options.text(options::URL)?)? {
        "postgresql" => sides::<postgres::Postgres>(table),
        "mysql" | "mariadb" => sides::<mysql::MySql>(table),
        other => Err(url::invalid(format_args!("is for '{other}', which is not supported"))
            .with_help(
                "the jdbc connector takes 'jdbc:postgresql:', 'jdbc:mysql:' and 'jdbc:mariadb:'",
            )),
    }
}

impl Connector for Jdbc {
    fn describe(&self) -> Descriptor {
        options::describe()
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        sides_of(table)?.plan_source(table)
    }

    fn describe_splits(&self, saved: &[Split]) -> Result<Vec<String>> {
        saved.iter().map(scan::describe_split).collect()
    }

    fn open_finder(&self, table: &Table, _context: &Context) -> Result<Box<dyn SplitFinder>> {
        Ok(Box::new(scan::Partitions::of(&table.options)?))
    }

    fn open_reader(&self, table: &Table, context: &Context) -> Result<Box<dyn Reader>> {
        sides_of(table)?.open_reader(table, context)
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        sides_of(table)?.plan_sink(table)
    }

    fn open_writer(&self, table: &Table, context: &Context) -> Result<Box<dyn Writer>> {
        sides_of(table)?.open_writer(table, context)
    }

    fn plan_lookup(&self, table: &Table, _key: &[usize]) -> Result<LookupPlan> {
        sides_of(table)?.plan_lookup(table)
    }

    fn open_lookup(
        &self,
        table: &Table,
        key: &[usize],
        context: &Context,
    ) -> Result<Box<dyn Lookup>> {
        sides_of(table)?.open_lookup(key, context)
    }
}

export_connectors!(Jdbc);
