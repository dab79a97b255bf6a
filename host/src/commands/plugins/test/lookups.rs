//! The contract of a lookup, with rows that the sink writes or that the user names.

use mqflow_connector_api::{Batch, Error, Lookup, Recovery, Result, RowKind};

use super::attempt::attempt;
use super::messages::{Mark, Numbers};
use super::rows::Content;
use super::samples::{Values, shown};
use super::subject::{LookupSide, Subject};
use super::suite::{Check, Suite, Verdict};
use super::watch::Watch;
use super::writing::{MESSAGES, Writing};

const NO_KNOWN_KEY: &str = "no sink writes rows, so name a key that has one with --known-key";
const INDEX_HELP: &str = "give `push_found` the index in `keys` of the key that the row matches";

pub fn suite(subject: &Subject, side: &LookupSide, watch: Watch) -> Suite {
    let checks: Vec<Check<Trial>> = vec![
        ("lookup hits", Trial::hits),
        ("lookup misses", Trial::misses),
        ("lookup key indexes", Trial::indexes),
    ];
    let trial = Trial {
        subject: subject.clone(),
        side: side.clone(),
        mark: Mark::random(subject),
        watch: watch.clone(),
        lookup: None,
        hits: Vec::new(),
    };
    Suite::new(&subject.name, watch, trial, checks)
}

struct Trial {
    subject: Subject,
    side: LookupSide,
    mark: Mark,
    watch: Watch,
    lookup: Option<Box<dyn Lookup>>,
    /// Keys, each with the rows that it finds when it is asked for alone.
    hits: Vec<(Values, Vec<Values>)>,
}

impl Trial {
    fn hits(&mut self) -> Result<Verdict> {
        let written = self.write()?;
        let shape = self.subject.shape.clone();
        let known = self.subject.known_keys.iter().map(|key| vec![key.clone()]);
        let keys: Vec<Values> =
            known.chain(written.values().map(|row| shape.key_of(row))).collect();
        for key in keys {
            if self.hits.iter().any(|(earlier, _)| *earlier == key) {
                continue;
            }
            let rows = self.find(std::slice::from_ref(&key))?.remove(0);
            if rows.is_empty() {
                return Err(Error::fatal(format_args!("the key {} found no row", shown(&key[0])))
                    .with_help("check that the options name the table that has it; add each row that matches with `push_found`"));
            }
            self.hits.push((key, rows));
        }
        for ((number, _), (_, rows)) in written.iter().zip(&self.hits) {
            for row in rows {
                let found = Content::from([(*number, row.clone())]);
                shape.compare(&Numbers::from([*number]), &written, &found)?;
            }
        }
        Ok(match (self.hits.len(), written.is_empty()) {
            (0, _) => Verdict::Skipped(NO_KNOWN_KEY),
            (count, true) => {
                Verdict::Passed(format!("{count} of {count} keys found rows that fit the columns"))
            }
            (count, false) => {
                Verdict::Passed(format!("{count} keys found the rows that were written"))
            }
        })
    }

    fn misses(&mut self) -> Result<Verdict> {
        let keys = self.absent_keys(MESSAGES as usize);
        let found = self.find(&keys)?;
        if let Some((key, _)) = keys.iter().zip(found).find(|(_, rows)| !rows.is_empty()) {
            return Err(Error::fatal(format_args!(
                "the absent key {} found a row",
                shown(&key[0])
            ))
            .with_help("add nothing for a key that has no row, not even a row of NULLs"));
        }
        Ok(Verdict::Passed(format!("{MESSAGES} absent keys found nothing")))
    }

    fn indexes(&mut self) -> Result<Verdict> {
        if self.hits.is_empty() {
            return Ok(Verdict::Skipped(NO_KNOWN_KEY));
        }
        if self.side.max_keys == 1 {
            return Ok(Verdict::Skipped("the lookup takes one key a call"));
        }
        // In neither the order of writing nor that of the keys, and with a miss before each.
        let mut hits = self.hits.clone();
        hits.reverse();
        hits.rotate_left(self.hits.len() / 2);
        let misses = self.absent_keys(hits.len()).into_iter().map(|key| (key, Vec::new()));
        let (keys, alone): (Vec<_>, Vec<_>) = misses.zip(hits).flat_map(<[_; 2]>::from).unzip();
        for (index, (among, alone)) in self.find(&keys)?.iter().zip(&alone).enumerate() {
            if among.len() != alone.len() || !among.iter().all(|row| alone.contains(row)) {
                let key = shown(&keys[index][0]);
                let cause = format!("among other keys, {key} finds other rows than alone");
                return Err(Error::fatal(cause).with_help(INDEX_HELP));
            }
        }
        Ok(Verdict::Passed(format!("{} mixed keys each got their own rows", keys.len())))
    }

    /// Nothing, with no sink of rows.
    fn write(&self) -> Result<Content> {
        let Some(sink) = self.subject.sink.as_ref().filter(|sink| sink.rows.is_some()) else {
            return Ok(Content::new());
        };
        let mut writing = Writing::open(sink, &self.mark, &self.watch, &Recovery::default())?;
        writing.send(MESSAGES)?;
        let content = writing.content.clone();
        writing.close().map(|()| content)
    }

    fn absent_keys(&self, count: usize) -> Vec<Values> {
        let rows = &self.mark.rows;
        (MESSAGES..).take(count).map(|number| rows.shape.key_of(&rows.row(number, 0))).collect()
    }

    /// The rows of each key.
    fn find(&mut self, keys: &[Values]) -> Result<Vec<Vec<Values>>> {
        let Self { side: LookupSide { end, max_keys }, subject, mark, watch, lookup, .. } = self;
        let open = || {
            end.registered.connector.open_lookup(
                &end.table,
                &subject.shape.key,
                &attempt(&mark.text).0,
            )
        };
        let lookup = match lookup {
            Some(lookup) => lookup,
            None => lookup.insert(watch.call("open_lookup", open)?),
        };
        let mut all = Vec::new();
        for keys in keys.chunks(*max_keys) {
            let [mut asked, mut found] = [(); 2].map(|()| Batch::new(0, usize::MAX, usize::MAX));
            keys.iter().for_each(|key| asked.push_row(RowKind::Insert, key, None));
            watch.call("Lookup::lookup", || lookup.lookup(&asked, &mut found))?;
            let mut rows = vec![Vec::new(); keys.len()];
            for (index, row) in found.rows().enumerate() {
                let of_key = found.offset(index).and_then(|key| rows.get_mut(key as usize));
                let no_key =
                    || Error::fatal("a row names no key of its call").with_help(INDEX_HELP);
                of_key.ok_or_else(no_key)?.push(subject.shape.checked(&row?.values)?);
            }
            all.extend(rows);
        }
        Ok(all)
    }
}
