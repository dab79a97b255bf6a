//! The job from file to file in Protobuf. Both engines read and write lines of Base64.

use std::fs;

use anyhow::Result;

use crate::engines::{Engines, ORDERS_PROTO};
use crate::files::Compared;
use crate::report::Row;
use crate::workload::{ORDERS, Query, files};

const OURS: &str = "'protobuf', 'framing' = 'base64', 'protobuf.schema-file' = 'orders.proto', \
                    'protobuf.message-class-name' = 'samples.Orders$Order'";
const FLINKS: &str = "'base64', 'base64.format' = 'protobuf', \
                      'base64.options.message-class-name' = 'samples.Orders$Order'";

const QUERY: Query = Query {
    input: "id BIGINT, user_id INT, name STRING, city STRING, amount DOUBLE, paid BOOLEAN, \
            ts BIGINT, note STRING",
    output: "id BIGINT, user_id INT, city STRING, amount DOUBLE, ts BIGINT",
    ..ORDERS
};

const FROM_JSON: Query = Query {
    output: QUERY.input,
    select: "id, user_id, name, city, amount, paid, \
             UNIX_TIMESTAMP(DATE_FORMAT(ts, 'yyyy-MM-dd HH:mm:ss')) * 1000, note FROM src",
    ..ORDERS
};

pub fn measure(engines: &Engines) -> Result<Vec<Row>> {
    fs::write(engines.scratch.join(ORDERS_PROTO.0), ORDERS_PROTO.1)?;
    let (orders, input) = (engines.scratch.join(ORDERS.folder), engines.new_path());
    engines.mqflow(&FROM_JSON.script(&files(&orders, "'json'"), &files(&input, OURS)))?;
    let compared = Compared::run(engines, &QUERY, (&input, OURS), (&input, FLINKS))?;
    Ok(vec![compared.row("File to file, Protobuf", &QUERY)?])
}
