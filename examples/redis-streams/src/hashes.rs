//! A connector that only looks up: a hash is a row, and its fields are the columns.

use std::collections::HashMap;

use mqflow_connector_api::{
    Batch, Connector, Context, DataType, Descriptor, Error, Lookup, LookupPlan, OptionSpec, Result,
    Table, TableColumn, Value,
};

use crate::server::Server;

const KEYS_PER_PIPELINE: usize = 500;

type Hash = HashMap<Vec<u8>, Vec<u8>>;

pub struct RedisHashes;

impl Connector for RedisHashes {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new("redis-hash", "Redis hashes, by key");
        descriptor.options = vec![
            Server::option(),
            OptionSpec::text("key-prefix", "Comes before the primary key's value.").default(""),
        ];
        descriptor.lookup = true;
        descriptor
    }

    fn plan_lookup(&self, table: &Table, key_columns: &[usize]) -> Result<LookupPlan> {
        Hashes::new(table, key_columns)?;
        let mut plan = LookupPlan::default();
        plan.max_keys = Some(KEYS_PER_PIPELINE);
        Ok(plan)
    }

    fn open_lookup(&self, table: &Table, key: &[usize], _: &Context) -> Result<Box<dyn Lookup>> {
        let mut hashes = Hashes::new(table, key)?;
        // So that a wrong address or password shows before the first row.
        hashes.server.call(|redis| redis::cmd("PING").exec(redis))?;
        Ok(Box::new(hashes))
    }
}

struct Hashes {
    server: Server,
    prefix: String,
    columns: Vec<TableColumn>,
    key: usize,
}

impl Hashes {
    /// Checks the table, with no network.
    fn new(table: &Table, key_columns: &[usize]) -> Result<Self> {
        use DataType::{BigInt, Boolean, Bytes, Double, Int, String};
        let key = match *key_columns {
            [key] if table.primary_key == [table.columns[key].name.as_str()] => key,
            _ => {
                return Err(Error::configuration("a hash can be found only by its key").with_help(
                    "declare a PRIMARY KEY of one column, and compare just that in ON",
                ));
            }
        };
        for (index, TableColumn { name, data_type, .. }) in table.columns.iter().enumerate() {
            let is_field = index != key && matches!(data_type, Boolean | Bytes | Double);
            if !is_field && !matches!(data_type, String | Int | BigInt) {
                return Err(Error::configuration(format_args!("column `{name}` is a {data_type}"))
                    .with_help(
                        "use STRING, INT or BIGINT, or beside the key BYTES, DOUBLE or BOOLEAN",
                    ));
            }
        }
        let prefix = table.options.text("key-prefix")?.into();
        Ok(Self { server: Server::new(table)?, prefix, columns: table.columns.clone(), key })
    }

    fn row<'a>(&self, key: &Value<'a>, hash: &'a Hash) -> Result<Vec<Value<'a>>> {
        let value = |(index, column): (usize, &TableColumn)| match hash.get(column.name.as_bytes())
        {
            _ if index == self.key => Ok(key.clone()),
            None => Ok(Value::Null),
            Some(bytes) => parse(bytes, &column.data_type).ok_or_else(|| {
                let TableColumn { name, data_type, .. } = column;
                Error::fatal(format_args!("its field '{name}' is no {data_type}"))
                    .at(format_args!("hash {}{key}", self.prefix))
                    .with_help("correct the field, or declare the column as BYTES or STRING")
            }),
        };
        self.columns.iter().enumerate().map(value).collect()
    }
}

impl Lookup for Hashes {
    fn lookup(&mut self, keys: &Batch, found: &mut Batch) -> Result<()> {
        let keys: Vec<Value<'_>> =
            keys.rows().map(|key| Ok(key?.values.remove(0))).collect::<Result<_>>()?;
        let mut pipeline = redis::pipe();
        for key in &keys {
            pipeline.hgetall(format!("{}{key}", self.prefix));
        }
        let hashes: Vec<Hash> = self.server.call(|redis| pipeline.query(redis))?;
        for (index, (key, hash)) in keys.iter().zip(&hashes).enumerate() {
            // Redis keeps no empty hash, so this one is absent.
            if !hash.is_empty() {
                found.push_found(index, &self.row(key, hash)?);
            }
        }
        Ok(())
    }
}

fn parse<'a>(bytes: &'a [u8], data_type: &DataType) -> Option<Value<'a>> {
    let text = || str::from_utf8(bytes).ok();
    Some(match data_type {
        DataType::Bytes => bytes.into(),
        DataType::Boolean => match bytes {
            b"1" | b"true" => true.into(),
            b"0" | b"false" => false.into(),
            _ => return None,
        },
        DataType::Int => text()?.parse::<i32>().ok()?.into(),
        DataType::BigInt => text()?.parse::<i64>().ok()?.into(),
        DataType::Double => text()?.parse::<f64>().ok()?.into(),
        _ => text()?.into(),
    })
}
