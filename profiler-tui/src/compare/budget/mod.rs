//! Budgets: limits on a run's figures, read from TOML. `docs/budgets.md` describes the file.

mod check;
mod draft;
mod limit;

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml::{Table, Value};

use super::{Catalog, Figure};
pub use check::Outcome;
pub use draft::draft;
use limit::Limit;
pub use limit::{duration, percentage};

pub const MAX_BUDGET_BYTES: u64 = 4 << 20;

pub struct Budget {
    rules: Vec<Rule>,
}

struct Rule {
    scope: Scope,
    figure: Figure,
    limit: Limit,
    /// As it stands in the file.
    source: String,
}

/// Patterns for what a rule applies to. With neither, it is the whole run.
#[derive(Clone, Default, PartialEq)]
struct Scope {
    function: Option<String>,
    phase: Option<String>,
}

impl Budget {
    pub fn parse(text: &str, catalog: &mut Catalog) -> Result<Self> {
        let table: Table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
        })?;
        let mut budget = Self { rules: Vec::new() };
        for (key, value) in &table {
            match key.as_str() {
                "run" => budget.read_limits(&Scope::default(), value, catalog)?,
                "phase" | "function" => {
                    budget.read_patterns(&Scope::default(), key, value, catalog)?
                }
                _ => bail!(
                    "unknown key `{key}`: limits go under [run], [phase.NAME] or [function.NAME]"
                ),
            }
        }
        ensure!(!budget.rules.is_empty(), "it sets no limits");
        Ok(budget)
    }

    fn read_patterns(
        &mut self,
        outer: &Scope,
        key: &str,
        patterns: &Value,
        catalog: &mut Catalog,
    ) -> Result<()> {
        let usage = || format!("`{key}` takes a name, as in [{key}.NAME] or [{key}.\"*\"]");
        for (pattern, limits) in
            patterns.as_table().filter(|table| !table.is_empty()).with_context(usage)?
        {
            ensure!(limits.is_table(), usage());
            let mut scope = outer.clone();
            *(if key == "phase" { &mut scope.phase } else { &mut scope.function }) =
                Some(pattern.clone());
            self.read_limits(&scope, limits, catalog)?;
        }
        Ok(())
    }

    fn read_limits(&mut self, scope: &Scope, limits: &Value, catalog: &mut Catalog) -> Result<()> {
        let limits =
            limits.as_table().with_context(|| format!("expected a table, as in {scope}"))?;
        for (key, value) in limits {
            if key == "phase" && scope.function.is_some() && scope.phase.is_none() {
                self.read_patterns(scope, key, value, catalog)?;
            } else if let Some(counters) = value.as_table().filter(|_| key == "counters") {
                for (name, value) in counters {
                    let figure = Figure::Counter(catalog.texts.intern(name));
                    self.read_limit(scope, figure, &format!("counters.{name}"), value)?;
                }
            } else if let Some(named) =
                Figure::NAMED.iter().find(|named| named.1 == key || named.2 == key)
            {
                self.read_limit(scope, named.0, key, value)?;
            } else {
                let keys = Figure::NAMED.map(|named| named.1).join(", ");
                bail!("{scope}: unknown key `{key}`; the keys are {keys} and counters.NAME");
            }
        }
        Ok(())
    }

    fn read_limit(
        &mut self,
        scope: &Scope,
        figure: Figure,
        key: &str,
        value: &Value,
    ) -> Result<()> {
        let text = match value {
            Value::Array(limits) if !limits.is_empty() => {
                return limits
                    .iter()
                    .try_for_each(|limit| self.read_limit(scope, figure, key, limit));
            }
            Value::String(text) => text.clone(),
            Value::Integer(ns @ 0..) if key.ends_with("_ns") => format!("{ns} ns"),
            Value::Integer(number @ 0..) => number.to_string(),
            Value::Float(number @ 0.0..) => number.to_string(),
            _ => bail!("{scope} {key}: expected a limit, such as \"64 MiB\", \"1.5s\" or \"+5%\""),
        };
        let source = format!("{scope} {key} = \"{text}\"");
        let limit = Limit::parse(&text, figure.unit()).with_context(|| source.clone())?;
        self.rules.push(Rule { scope: scope.clone(), figure, limit, source });
        Ok(())
    }
}

/// As its table's header.
impl std::fmt::Display for Scope {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // TOML's strings are JSON's, but for the delete character.
        let quoted =
            |name: &str| serde_json::Value::from(name).to_string().replace('\x7f', "\\u007f");
        let parts = [("function", &self.function), ("phase", &self.phase)];
        let parts: Vec<_> = parts
            .iter()
            .filter_map(|(key, name)| Some(format!("{key}.{}", quoted(name.as_ref()?))))
            .collect();
        write!(formatter, "[{}]", if parts.is_empty() { "run".to_owned() } else { parts.join(".") })
    }
}
