//! The tables, input files and scripts that an engine is given for one database.

use std::fs;
use std::path::{Path, PathBuf};

use mqflow_testkit::database::{Database, Vendor};
use mqflow_testkit::flink::statement_set;

use crate::columns::{BOTH_WAYS, Column, KEYS, READ, ROWS, WRITTEN, list};

const SETTINGS: &str = "SET 'parallelism.default' = '1';\nSET 'table.local-time-zone' = 'UTC';\n";

pub struct Output {
    pub name: &'static str,
    pub due_rows: usize,
    /// Sorted. Each cell has its column's name.
    pub rows: Vec<Vec<String>>,
}

pub struct Tables {
    database: Database,
    folder: PathBuf,
    both_ways: Vec<Column>,
    /// Includes those that go both ways.
    written: Vec<Column>,
    read: Vec<Column>,
    keys: Vec<Column>,
}

impl Tables {
    /// Makes an empty database with its tables, and the inputs in `folder`.
    pub fn new(vendor: Vendor, folder: &Path) -> Self {
        let all = |columns: &[_]| Column::all(columns, vendor);
        let tables = Self {
            database: Database::fresh(vendor),
            folder: folder.to_owned(),
            both_ways: all(&[BOTH_WAYS]),
            written: all(&[BOTH_WAYS, WRITTEN]),
            read: all(&[READ]),
            keys: all(&[KEYS]),
        };
        tables.create();
        tables.write_inputs();
        tables
    }

    fn create(&self) {
        let native = |columns| list(columns, |it| format!("{} {}", it.name, it.native));
        let [written, read, keys] = [&self.written, &self.read, &self.keys].map(|it| native(it));
        let key = list(&self.keys, |it| it.name.clone());
        let row = |id| format!("({id}, {})", list(&self.read, |it| it.value(id).into()));
        self.database.execute(&format!(
            "CREATE TABLE appended (id INT, {written});
             CREATE TABLE upserted (id INT PRIMARY KEY, {written});
             CREATE TABLE keyed (id INT, {keys}, PRIMARY KEY ({key}));
             CREATE TABLE given (id INT, {read});
             INSERT INTO given VALUES {}",
            Vec::from_iter((0..ROWS).map(row)).join(", ")
        ));
    }

    fn write_inputs(&self) {
        let json = |columns: &[Column], id: usize, row: usize| {
            let cells = list(columns, |it| format!(r#""{}": {}"#, it.name, it.value(row)));
            format!(r#"{{"id": {id}, {cells}}}"#)
        };
        let change = |op, before: &str, after: &str| {
            format!(r#"{{"op": "{op}", "before": {before}, "after": {after}}}"#)
        };
        let create = |row: String| change("c", "null", &row);
        let update = |before: String, after: String| change("u", &before, &after);
        let delete = |row: String| change("d", &row, "null");
        let write = |name, lines: Vec<String>| {
            fs::create_dir_all(&self.folder).unwrap();
            fs::write(self.folder.join(name), lines.join("\n")).unwrap();
        };

        let wide = |id, row| json(&self.written, id, row);
        write("rows", (0..ROWS).map(|id| wide(id, id)).collect());
        // Each row takes the values of the next. Two more are deleted, and one of them returns.
        let mut changes = Vec::from_iter((0..ROWS + 2).map(|id| create(wide(id, id))));
        changes.extend((0..ROWS).map(|id| update(wide(id, id), wide(id, (id + 1) % ROWS))));
        changes.extend([ROWS, ROWS + 1].map(|id| delete(wide(id, id))));
        changes.push(create(wide(ROWS + 1, 0)));
        write("changes", changes);

        let keyed = |id, row| json(&self.keys, id, row);
        let mut changes = Vec::from_iter((0..3).map(|id| create(keyed(id, id))));
        changes.extend((0..3).map(|id| update(keyed(id, id), keyed(id + 100, id))));
        changes.push(delete(keyed(102, 2)));
        write("key_changes", changes);
        write("probes", (0..ROWS).map(|id| keyed(id, id)).collect());
    }

    fn file(&self, name: &str, columns: &str, format: &str) -> String {
        format!(
            "CREATE TABLE `{name}` ({columns}) WITH ('connector' = 'filesystem',
               'path' = '{}', 'format' = '{format}');\n",
            self.folder.join(name).display()
        )
    }

    /// Few rows to a flush, so that a change meets the stored row and not one in the buffer.
    fn jdbc(&self, name: &str, columns: &str) -> String {
        // Flink reaches MariaDB through MySQL's driver.
        let options = self.database.options().replace("jdbc:mariadb:", "jdbc:mysql:");
        format!(
            "CREATE TABLE {name} ({columns})
             WITH ({options}, 'table-name' = '{name}', 'sink.buffer-flush.max-rows' = '3');\n"
        )
    }

    /// Fills the tables of [`Self::stored`].
    pub fn writing(&self) -> String {
        let wide = declared(&self.written);
        let by_id = format!("{wide}, PRIMARY KEY (id) NOT ENFORCED");
        let key = list(&self.keys, |it| it.name.clone());
        let by_all = format!("{}, PRIMARY KEY ({key}) NOT ENFORCED", declared(&self.keys));
        let copies = [
            ("rows", "json", "appended", &wide),
            ("changes", "debezium-json", "upserted", &by_id),
            ("key_changes", "debezium-json", "keyed", &by_all),
        ];
        let tables = copies.map(|(from, format, to, columns)| {
            self.file(from, columns, format) + &self.jdbc(to, columns)
        });
        let inserts =
            copies.map(|(from, _, to, _)| format!("INSERT INTO {to} SELECT * FROM `{from}`"));
        format!("{SETTINGS}{}{}", tables.concat(), statement_set(&inserts))
    }

    /// Scans and looks up the tables of `source`, into the files of [`Self::found`].
    pub fn reading(&self, source: &Self) -> String {
        let keys = declared(&self.keys);
        let mut script = SETTINGS.to_owned()
            + &self.file("probes", &format!("{keys}, seen AS PROCTIME()"), "json")
            + &source.jdbc("keyed", &keys)
            + &self.file("by_key", "key_name STRING, probe INT, id INT", "json");
        let lookup = |table| format!("JOIN {table} FOR SYSTEM_TIME AS OF p.seen AS t");
        let mut inserts = Vec::new();
        for (table, columns) in [("appended", &self.both_ways), ("given", &self.read)] {
            let columns = declared(columns);
            script += &source.jdbc(table, &columns);
            script += &self.file(&format!("{table}_scanned"), &columns, "json");
            script += &self.file(&format!("{table}_looked_up"), &columns, "json");
            inserts.push(format!("INSERT INTO {table}_scanned SELECT * FROM {table}"));
            inserts.push(format!(
                "INSERT INTO {table}_looked_up SELECT t.* FROM probes AS p {} ON t.id = p.id",
                lookup(table)
            ));
        }
        let by_key = |(name, key): (&str, &[Column])| {
            let equal = Vec::from_iter(key.iter().map(|it| format!("t.{0} = p.{0}", it.name)));
            format!(
                "SELECT CAST('{name}' AS STRING), p.id, t.id FROM probes AS p LEFT {} ON {}",
                lookup("keyed"),
                equal.join(" AND ")
            )
        };
        let single = self.keys.chunks(1).map(|key| (&*key[0].name, key));
        let selects = Vec::from_iter(single.chain([("all", &*self.keys)]).map(by_key));
        inserts.push(format!("INSERT INTO by_key {}", selects.join(" UNION ALL ")));
        script + &statement_set(&inserts)
    }

    /// Each table that was written, as the database's own client shows it.
    pub fn stored(&self) -> Vec<Output> {
        let exact = |column: &Column| {
            let name = &column.name;
            let shown = match (self.database.vendor(), column.native) {
                (Vendor::Postgres, _) => format!("quote_nullable({name})"),
                // MySQL shows only six digits of these.
                (_, "float") => format!("QUOTE({name} + 0e0)"),
                _ if column.is_binary() => format!("QUOTE(HEX({name}))"),
                _ => format!("QUOTE({name})"),
            };
            format!("CONCAT('{name}: ', {shown})")
        };
        let output = |name, due_rows, columns| {
            let query = format!("SELECT id, {} FROM {name} ORDER BY id", list(columns, exact));
            Output { name, due_rows, rows: self.database.rows(&query) }
        };
        vec![
            output("appended", ROWS, &self.written),
            output("upserted", ROWS + 1, &self.written),
            output("keyed", 2, &self.keys),
        ]
    }

    /// Each output of the scans and lookups.
    pub fn found(&self) -> Vec<Output> {
        let rows = |name: &str| {
            let files = self.folder.join(name).read_dir().unwrap();
            let text =
                String::from_iter(files.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()));
            // Flink's JSON escapes this character, and ours does not.
            let text = text.replace(r"\uD83D\uDE00", "😀");
            let mut rows: Vec<Vec<_>> =
                text.lines().map(|line| line.split(",\"").map(String::from).collect()).collect();
            rows.sort();
            rows
        };
        // TRUE finds two rows, for each of two probes.
        let by_key = (self.keys.len() + 1) * ROWS + 2;
        let wide = ["appended_scanned", "appended_looked_up", "given_scanned", "given_looked_up"];
        let sizes = wide.map(|name| (name, ROWS)).into_iter().chain([("by_key", by_key)]);
        sizes.map(|(name, due_rows)| Output { name, due_rows, rows: rows(name) }).collect()
    }
}

fn declared(columns: &[Column]) -> String {
    format!("id INT, {}", list(columns, |it| format!("{} {}", it.name, it.flink)))
}
