//! The definitions given so far. Each new statement is planned as a script that begins with them.

use std::collections::HashSet;
use std::path::Path;

use mqflow_planner::{Answer, Job};
use mqflow_runtime::failure::Outcome;
use mqflow_runtime::registry::Registry;
use mqflow_runtime::settings::Settings;
use mqflow_runtime::tables::{self, JobPlan, Sharing};

use super::tokens::tokens;
use crate::cli::JobFlags;
use crate::commands::job::Parsed;
use crate::script::Script;

const JOB_NAME: &str = "shell";

pub struct Session<'a> {
    flags: &'a JobFlags,
    registry: &'a Registry,
    earlier: Vec<Script>,
    /// The input being read. What defined nothing is blanked, so that lines keep their numbers.
    current: Script,
    /// How many answers the definitions give, and their warnings. Both were shown once.
    answers: usize,
    warnings: HashSet<String>,
}

pub struct Planned {
    pub plan: JobPlan,
    pub warnings: Vec<String>,
    answers: usize,
    /// For `CREATE TABLE … AS`, a statement that declares the table without filling it again.
    pub declaration: Option<String>,
}

impl<'a> Session<'a> {
    /// Reads the files of `--init`. The first plan finds their faults.
    pub fn new(flags: &'a JobFlags, registry: &'a Registry) -> Outcome<Self> {
        let earlier = flags.init.iter().map(|path| Script::read(path)).collect::<Outcome<_>>()?;
        let current = Script::from_text("", "");
        Ok(Self { flags, registry, earlier, current, answers: 0, warnings: HashSet::new() })
    }

    /// Errors in the statements that follow name this input, and count lines from here.
    pub fn begin(&mut self, name: &Path) {
        let ended = std::mem::replace(&mut self.current, Script::from_text(name, ""));
        self.earlier.extend(Some(ended).filter(|it| !it.text.trim().is_empty()));
    }

    /// All that is planned for `text`, which ends it.
    pub fn script_for(&self, text: &str) -> Script {
        let mut script = self.current.after(&self.earlier);
        script.text += text;
        script
    }

    pub fn plan(&self, text: &str) -> Outcome<Planned> {
        let script = self.script_for(text);
        let start = script.text.len() - text.len();
        let Parsed { mut job, faults, overrides } =
            Parsed::new(&script, self.flags, self.registry)?;
        if let Some(first) = faults.into_iter().next() {
            return Err(first);
        }
        let answers = job.answers.len();
        job.answers.drain(..self.answers);
        let (settings, mut warnings) = Settings::new(&job, &overrides)?;
        let name = settings.job_name(Path::new(JOB_NAME));
        let plan = tables::join(&job, name, settings, Sharing::default(), self.registry)?;
        warnings.extend(plan.warnings());
        // A query at the prompt is not meant to last, and would get that advice for each GROUP BY.
        warnings.retain(|it| !self.warnings.contains(it) && !it.contains("grows without bound"));

        // As in a script, these are no errors: `ALTER TABLE` or a hint may yet mend the table.
        job.tables.retain(|table| table.span.start >= start);
        let faults =
            tables::check_unused_tables(&job, &plan, self.registry).filter_map(Result::err);
        warnings.extend(faults.map(|fault| match &fault.help {
            Some(help) => format!("{fault}; {help}"),
            None => fault.message,
        }));
        let overridden = (job.settings.iter())
            .filter(|set| set.key_span.start >= start && overrides.contains_key(&set.key));
        warnings.extend(overridden.map(|set| format!("--set overrides '{}'", set.key)));
        let declaration = self.declaration(text, start, &job);
        Ok(Planned { plan, warnings, answers, declaration })
    }

    fn declaration(&self, text: &str, start: usize, job: &Job) -> Option<String> {
        let table = job.tables.first().filter(|_| !job.stages.is_empty())?;
        let name = table.span.start - start..table.span.end - start;
        let before = Vec::from_iter(tokens(&text[..name.start]));
        let qualifiers = before.rchunks_exact(2).take_while(|pair| pair[1].is("."));
        let path = qualifiers.last().map_or(name.start, |pair| pair[0].start);
        let question = format!("{text}\n;SHOW CREATE TABLE {}", &text[path..name.end]);
        let Answer::Sql(unqualified) = self.ask(&question).pop()? else { return None };
        Some(unqualified.replacen("TABLE ", &format!("TABLE {}", &text[path..name.start]), 1))
    }

    /// The answers of those statements that have one.
    pub fn ask(&self, text: &str) -> Vec<Answer> {
        let parsed = Parsed::new(&self.script_for(text), self.flags, self.registry);
        parsed.into_iter().flat_map(|it| it.job.answers).skip(self.answers).collect()
    }

    pub fn keep(&mut self, text: &str, planned: Planned) {
        self.current.text += text;
        self.answers = planned.answers;
        self.warnings.extend(planned.warnings);
    }

    pub fn declare(&mut self, declaration: &str) {
        let (name, read) = (self.current.path.clone(), self.current.text.clone());
        self.begin(&name);
        self.earlier.push(Script::from_text("<CREATE TABLE AS>", declaration));
        self.pass_over(&read);
    }

    pub fn pass_over(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n");
        let mut lines = text.split(['\r', '\n']);
        let columns = lines.next_back().unwrap_or_default().chars().count();
        self.current.text += &("\n".repeat(lines.count()) + &" ".repeat(columns));
    }
}
