//! From the parser's `MERGE` and `SET` to the domain's.

use rowsmith_domain::expr::{Comparison, Expr};
use rowsmith_domain::merge::{Action, Clause, Key, Merge};
use rowsmith_domain::{Error, Result};
use sqlparser::ast::{self, MergeAction, MergeClauseKind, MergeInsertKind, MergeUpdateKind};

use super::expression::Translator;
use super::refused;

pub(super) fn merge(statement: &ast::Statement) -> Result<Merge> {
    let ast::Statement::Merge(tree) = statement else {
        return Err(Error::invalid("it must start with MERGE INTO"));
    };
    if let Some(output) = &tree.output {
        return Err(refused(output));
    }
    let sides = [qualifier(&tree.table)?, qualifier(&tree.source)?];
    if sides[0].eq_ignore_ascii_case(&sides[1]) {
        return Err(Error::invalid("the table and the source need different names or aliases"));
    }
    let translator = Translator::new(sides.map(|name| vec![name]));
    let mut merge = join(translator.expr(&tree.on)?)?;
    for clause in &tree.clauses {
        let mut translated = Clause::from(action(&clause.action, &translator)?);
        translated.condition = translator.each(&clause.predicate)?.pop();
        merge = match clause.clause_kind {
            MergeClauseKind::Matched => merge.when_matched(translated),
            MergeClauseKind::NotMatchedBySource => merge.when_not_matched_by_source(translated),
            MergeClauseKind::NotMatched | MergeClauseKind::NotMatchedByTarget => {
                merge.when_not_matched(translated)
            }
        };
    }
    Ok(merge)
}

pub(super) fn assignments(
    trees: &[ast::Assignment],
    translator: &Translator,
) -> Result<Vec<(String, Expr)>> {
    let assignment = |tree: &ast::Assignment| match &tree.target {
        ast::AssignmentTarget::ColumnName(name) => {
            Ok((column_name(name, translator)?, translator.expr(&tree.value)?))
        }
        tuple => Err(refused(tuple)),
    };
    trees.iter().map(assignment).collect()
}

/// The name that qualifies a table's columns.
fn qualifier(table: &ast::TableFactor) -> Result<String> {
    let name = match table {
        ast::TableFactor::Table { name, alias, args: None, .. } => match alias {
            Some(alias) => Some(&alias.name).filter(|_| alias.columns.is_empty()),
            None => name.0.last().and_then(|part| part.as_ident()),
        },
        _ => None,
    };
    name.map(|name| name.value.clone()).ok_or_else(|| refused(table))
}

/// A merge without clauses, from its `ON` condition.
fn join(on: Expr) -> Result<Merge> {
    let (mut keys, mut others, mut pending) = (Vec::new(), Vec::new(), vec![on]);
    while let Some(part) = pending.pop() {
        match (key(&part), part) {
            (Some(key), _) => keys.push(key),
            (None, Expr::And(parts)) => pending.extend(parts.into_iter().rev()),
            (None, other) => others.push(other),
        }
    }
    if keys.is_empty() {
        return Err(Error::unsupported(
            "ON needs an equality of two qualified columns, such as t.id = s.id",
        ));
    }
    let mut merge = Merge::on(keys);
    merge.target_condition = (!others.is_empty()).then_some(Expr::And(others));
    Ok(merge)
}

fn key(condition: &Expr) -> Option<Key> {
    let pair = |a: &Expr, b: &Expr| match (a, b) {
        (Expr::Target(target), Expr::Source(source))
        | (Expr::Source(source), Expr::Target(target)) => Some(Key::new(target, source)),
        _ => None,
    };
    match condition {
        Expr::Compare(a, Comparison::Equal, b) => pair(a, b),
        Expr::Not(inner) => match inner.as_ref() {
            Expr::Call(name, both) if name == "is_distinct_from" => {
                pair(both.first()?, both.get(1)?).map(Key::matching_nulls)
            }
            _ => None,
        },
        _ => None,
    }
}

fn action(tree: &MergeAction, translator: &Translator) -> Result<Action> {
    Ok(match tree {
        MergeAction::Delete { .. } => Action::Delete,
        MergeAction::DoNothing { .. } => Action::Nothing,
        MergeAction::Update(update)
            if update.update_predicate.is_none() && update.delete_predicate.is_none() =>
        {
            match &update.kind {
                MergeUpdateKind::Set(values) => Action::Update(assignments(values, translator)?),
                MergeUpdateKind::Wildcard => Action::UpdateAll,
            }
        }
        MergeAction::Insert(insert) if insert.insert_predicate.is_none() => {
            let names = insert.columns.iter().map(|name| column_name(name, translator));
            let names = names.collect::<Result<Vec<_>>>()?;
            match &insert.kind {
                MergeInsertKind::Row | MergeInsertKind::Wildcard if names.is_empty() => {
                    Action::InsertAll
                }
                MergeInsertKind::Values(values) if values.rows.len() == 1 => {
                    let values = translator.each(values.rows[0].iter())?;
                    match names.len() {
                        0 => Action::InsertRow(values),
                        count if count == values.len() => {
                            Action::Insert(names.into_iter().zip(values).collect())
                        }
                        count => {
                            return Err(Error::invalid(format!(
                                "an insert names {count} columns and gives {} values",
                                values.len()
                            )));
                        }
                    }
                }
                _ => return Err(refused(tree)),
            }
        }
        _ => return Err(refused(tree)),
    })
}

fn column_name(name: &ast::ObjectName, translator: &Translator) -> Result<String> {
    let parts: Vec<_> = name.0.iter().filter_map(|part| part.as_ident()).collect();
    match translator.column(&parts)? {
        Expr::Column(name) | Expr::Target(name) => Ok(name),
        _ => {
            Err(Error::invalid(format!("`{name}` is a column of the source, which cannot be set")))
        }
    }
}
