//! A rule's condition, or a board's formula, in CEL. It has no loops and a bounded length, so its cost is bounded too.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{EntryExpr, Expr, operators};
use cel::{Context, Env, ExecutionError, IdedExpr, Value};

use super::{DefinitionError, GameDefinition};
use crate::{
    Career, Millis, Outcome, Record, RecordedResult, ResultText, Span, did_you_mean, limits, quoted,
};

const DEPTH_MAX: u16 = 24;
const VARIABLES: [&str; 7] = ["stats", "tags", "duration_ms", "account_age_ms", "outcome", "team", "history"];

static ENVIRONMENT: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(super::arithmetic::checked(Env::stdlib())));

#[derive(Clone, Debug)]
pub struct Expression {
    source: String,
    tree: Arc<IdedExpr>,
    variables: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evaluated {
    To(bool),
    DividesByZero,
    Overflows,
    /// It reads something that the result lacks.
    Undefined,
}

#[derive(Clone, Copy)]
pub(super) enum Gives {
    Truth,
    WholeNumber,
}

impl Eq for Expression {}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl std::fmt::Display for Expression {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.source)
    }
}

fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect::<HashMap<_, _>>().into()
}

fn variable(name: &str, result: &RecordedResult, career: &Career) -> Value {
    let of_stats = |pick: fn(&Record) -> i64| {
        map(career.stats.iter().map(|(stat, record)| (stat.as_str(), pick(record).into())))
    };
    let text = result.text.as_ref();
    match name {
        "stats" => map(result.stats.iter().map(|(stat, &value)| (stat.as_str(), value.into()))),
        "tags" => map(text
            .into_iter()
            .flat_map(|text| &text.tags)
            .map(|(tag, value)| (tag.as_str(), value.as_str().into()))),
        "duration_ms" => result.duration_ms.into(),
        "account_age_ms" => result.account_created().map(|created| result.at.0 - created.0).into(),
        "outcome" => result.outcome.map(Outcome::name).into(),
        "team" => text.and_then(|text| text.team.as_deref()).into(),
        _ => map([
            ("count", (career.results as i64).into()),
            ("min", of_stats(|record| record.min)),
            ("max", of_stats(|record| record.max)),
            ("sum", of_stats(|record| record.sum)),
        ]),
    }
}

fn evaluate(context: &Context<'_, '_>, part: &IdedExpr) -> Evaluated {
    match (context.resolve(part), &part.expr) {
        (Ok(Value::Bool(holds)), _) => Evaluated::To(holds),
        (Err(ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_)), _) => {
            Evaluated::DividesByZero
        }
        (Err(ExecutionError::Overflow(..)), _) => Evaluated::Overflows,
        // CEL reports only one operand's error, and a missing field must not hide another's failed arithmetic.
        (Err(_), Expr::Call(call)) => {
            let mut operands = call.args.iter().map(|operand| evaluate(context, operand));
            let failed = match (call.func_name == operators::CONDITIONAL).then(|| operands.next()).flatten() {
                Some(Evaluated::To(holds)) => operands.nth(usize::from(!holds)),
                Some(condition) => Some(condition),
                None => operands
                    .find(|operand| matches!(operand, Evaluated::DividesByZero | Evaluated::Overflows)),
            };
            failed.unwrap_or(Evaluated::Undefined)
        }
        _ => Evaluated::Undefined,
    }
}

/// Every part of a tree, each after its own parts.
fn parts<'a>(tree: &'a IdedExpr, found: &mut Vec<&'a IdedExpr>) -> Result<(), DefinitionError> {
    let children: Vec<_> = match &tree.expr {
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Select(select) => vec![&select.operand],
        Expr::Map(map) => {
            let entries = map.entries.iter().map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            });
            entries.flatten().collect()
        }
        Expr::Comprehension(_) | Expr::Struct(_) => {
            return Err(DefinitionError::new("must not loop (all, exists, map, filter) or build a message"));
        }
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    };
    children.into_iter().try_for_each(|child| parts(child, found))?;
    found.push(tree);
    Ok(())
}

/// Such as `history.max.points`, if that is all that a part is.
fn path(context: &Context<'_, '_>, part: &IdedExpr) -> Option<String> {
    match &part.expr {
        Expr::Ident(name) => Some(name.clone()),
        Expr::Select(select) => Some(format!("{}.{}", path(context, &select.operand)?, select.field)),
        Expr::Call(call) if call.func_name == operators::INDEX => {
            // A key that is computed could be a tag's value.
            let key = call.args.get(1).filter(|key| matches!(key.expr, Expr::Literal(_)))?;
            let Ok(Value::String(key)) = context.resolve(key) else { return None };
            Some(format!("{}.{key}", path(context, call.args.first()?)?))
        }
        _ => None,
    }
}

/// A result and a career with everything that an expression may read.
fn sample(game: &GameDefinition, parts: &[&IdedExpr]) -> (RecordedResult, Career) {
    let tags = parts.iter().filter_map(|part| match &part.expr {
        Expr::Select(select) => Some((select.field.as_str().into(), "1".into())),
        _ => None,
    });
    let result = RecordedResult {
        text: Some(ResultText { team: Some("1".into()), tags: tags.collect(), ..ResultText::default() }),
        stats: game.stats.iter().map(|stat| (stat.into(), 1)).collect(),
        duration_ms: Some(1),
        at: Millis::PLAUSIBLE + Span(1),
        account_created_at: Some(Millis::PLAUSIBLE),
        outcome: Some(Outcome::Win),
        ..RecordedResult::default()
    };
    let stats = game.stats.iter().map(|stat| (stat.into(), Record::of(1))).collect();
    (result, Career { results: 1, stats, ..Career::default() })
}

impl Expression {
    /// The library has no type checker, so each part is tried on a sample instead.
    pub(super) fn compile(
        source: &str,
        game: &GameDefinition,
        gives: Gives,
    ) -> Result<Self, DefinitionError> {
        let refuse = |message: String| Err(DefinitionError::new(message));
        if source.len() > limits::EXPRESSION_BYTES {
            return refuse(format!("is over the limit of {} bytes", limits::EXPRESSION_BYTES));
        }
        let tree = match ENVIRONMENT.parser().max_recursion_depth(DEPTH_MAX).parse(source) {
            Ok(tree) => Arc::new(tree),
            Err(errors) => {
                let first =
                    errors.errors.first().map(|error| format!("column {}: {}", error.pos.1, error.msg));
                return refuse(format!("is not CEL, at {}", first.unwrap_or_default()));
            }
        };
        let variables = VARIABLES.into_iter().filter(|name| tree.references().has_variable(name)).collect();
        let (expression, mut all) =
            (Self { source: source.into(), tree: tree.clone(), variables }, Vec::new());
        parts(&tree, &mut all)?;

        let (result, career) = sample(game, &all);
        let context = expression.context(&result, &career);
        for part in all {
            match (context.resolve(part), &part.expr) {
                (Err(ExecutionError::UndeclaredReference(name)), Expr::Ident(_)) => {
                    return refuse(format!(
                        "{} is not a variable{}",
                        quoted(&name),
                        did_you_mean(&name, VARIABLES)
                    ));
                }
                (Err(ExecutionError::NoSuchKey(key)), Expr::Select(select))
                    if context.resolve(&select.operand).is_ok() =>
                {
                    let valid = game.stats.iter().map(String::as_str).chain(["count", "min", "max", "sum"]);
                    return refuse(format!("there is no {}{}", quoted(&key), did_you_mean(&key, valid)));
                }
                // These depend on the values, not on the expression.
                (
                    Err(
                        ExecutionError::NoSuchKey(_)
                        | ExecutionError::DivisionByZero(_)
                        | ExecutionError::Overflow(_, Value::Float(_), _)
                        | ExecutionError::RemainderByZero(_),
                    ),
                    _,
                ) => {}
                (Err(error), _) => return refuse(format!("cannot be evaluated: {error}")),
                (Ok(value), _) if part.id == tree.id => match (gives, value) {
                    (Gives::Truth, Value::Bool(_)) | (Gives::WholeNumber, Value::Int(_)) => {}
                    (Gives::Truth, _) => return refuse("must be true or false".into()),
                    (Gives::WholeNumber, _) => {
                        return refuse("must give a whole number; int(…) cuts off a fraction".into());
                    }
                },
                (Ok(_), _) => {}
            }
        }
        Ok(expression)
    }

    fn context(&self, result: &RecordedResult, career: &Career) -> Context<'static, 'static> {
        let mut context = Context::with_env(ENVIRONMENT.clone());
        for &name in &self.variables {
            context.add_variable_from_value(name, variable(name, result, career));
        }
        context
    }

    pub fn reads_history(&self) -> bool {
        self.variables.contains(&"history")
    }

    /// Whether it reads what is wiped by an erasure, and so cannot be quoted in a finding.
    pub fn reads_text(&self) -> bool {
        self.variables.iter().any(|name| ["tags", "team"].contains(name))
    }

    /// Each that it reads, but stats and text, with its name.
    pub fn other_values(&self, result: &RecordedResult, career: &Career) -> Vec<String> {
        let (mut all, context) = (Vec::new(), self.context(result, career));
        parts(&self.tree, &mut all).ok();
        let values = all.into_iter().filter_map(|part| {
            let name = path(&context, part)?;
            match (name.split('.').next()?, context.resolve(part).ok()?) {
                ("stats" | "tags" | "team", _) => None,
                (_, Value::Int(number)) => Some(format!("{name} {number}")),
                (_, Value::String(word)) => Some(format!("{name} {word}")),
                _ => None,
            }
        });
        Vec::from_iter(std::collections::BTreeSet::from_iter(values))
    }

    /// Refuses any use of `stats` but reading one by its name.
    pub(super) fn stats_named(&self) -> Result<Vec<String>, DefinitionError> {
        let (mut all, context) = (Vec::new(), Context::with_env(ENVIRONMENT.clone()));
        parts(&self.tree, &mut all)?;
        let is_stats = |part: &IdedExpr| matches!(&part.expr, Expr::Ident(name) if name == "stats");
        let named = all.iter().filter_map(|part| match &part.expr {
            Expr::Select(select) if is_stats(&select.operand) && !select.test => Some(select.field.clone()),
            Expr::Call(call) if call.func_name == operators::INDEX && is_stats(call.args.first()?) => {
                if let Ok(Value::String(name)) = context.resolve(call.args.get(1)?) {
                    Some(name.to_string())
                } else {
                    None
                }
            }
            _ => None,
        });
        let mut named: Vec<_> = named.collect();
        if named.len() != all.iter().filter(|part| is_stats(part)).count() {
            return Err(DefinitionError::new(
                "can only read a stat by its name, as in stats.kills; a missing one is 0",
            ));
        }
        named.sort();
        named.dedup();
        Ok(named)
    }

    /// Each of `stats` that the result lacks is 0.
    pub(super) fn whole_number(&self, result: &RecordedResult, stats: &[String]) -> Result<i64, Evaluated> {
        let mut context = Context::with_env(ENVIRONMENT.clone());
        for &name in &self.variables {
            let value = match name {
                "stats" => {
                    map(stats.iter().map(|stat| (stat.as_str(), result.stat(stat).unwrap_or(0).into())))
                }
                _ => variable(name, result, &Career::default()),
            };
            context.add_variable_from_value(name, value);
        }
        if let Ok(Value::Int(number)) = context.resolve(&self.tree) {
            Ok(number)
        } else {
            Err(evaluate(&context, &self.tree))
        }
    }

    pub fn evaluate(&self, result: &RecordedResult, career: &Career) -> Evaluated {
        evaluate(&self.context(result, career), &self.tree)
    }
}
