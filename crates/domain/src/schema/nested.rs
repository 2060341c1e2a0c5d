//! Changes inside a column, at a path of names as Java's `SchemaManager` takes it.

use super::change::{check_addable, check_unused, reposition};
use super::{Schema, SchemaChange, assign_ids, find_column, retype};
use crate::ids::FieldId;
use crate::options::Options;
use crate::types::{DataType, Field, TypeKind};
use crate::{Error, Result};

impl Schema {
    /// Applies `change` to the parts of what `path` leads to.
    pub(super) fn change_inside(&mut self, path: &[String], change: &SchemaChange) -> Result<()> {
        let Some((column, steps)) = path.split_first() else { return self.apply(change) };
        let index = find_column(&self.fields, column)?;
        steps
            .iter()
            .try_fold(&mut self.fields[index].data_type, |outer, name| part(outer, name))
            .and_then(|of| apply(of, change, &mut self.highest_field_id, &self.options))
            .and_then(|()| crate::java::default::check(&self.fields[index]))
            .map_err(|error| error.within(format!("inside `{}`", path.join("."))))
    }
}

fn apply(
    of: &mut DataType,
    change: &SchemaChange,
    highest_id: &mut FieldId,
    options: &Options,
) -> Result<()> {
    match change {
        SchemaChange::WidenColumn(name, wider) => retype::widen(part(of, name)?, &wider.kind)?,
        SchemaChange::ChangeType(name, new) => retype::cast(part(of, name)?, &new.kind, options)?,
        SchemaChange::SetNullable(name, nullable) => {
            retype::set_nullable(part(of, name)?, *nullable, options)?;
        }
        SchemaChange::AddColumn(field) if field.default_value.is_none() => {
            let fields = fields_of(of)?;
            check_addable(fields, field)?;
            let mut field = field.clone();
            assign_ids(&mut field, highest_id);
            fields.push(field);
        }
        SchemaChange::RenameColumn(from, to) => {
            let fields = fields_of(of)?;
            let index = find_column(fields, from)?;
            check_unused(fields, to)?;
            fields[index].name.clone_from(to);
        }
        SchemaChange::DropColumn(name) => {
            let fields = fields_of(of)?;
            fields.remove(find_column(fields, name)?);
        }
        SchemaChange::MoveColumn(name, position) => reposition(fields_of(of)?, name, position)?,
        SchemaChange::CommentColumn(name, comment) => {
            let fields = fields_of(of)?;
            let index = find_column(fields, name)?;
            fields[index].description.clone_from(comment);
        }
        SchemaChange::AddColumn(_) | SchemaChange::SetDefault(..) => {
            return Err(Error::invalid("no writer applies a field's default; give the column one"));
        }
        _ => return Err(Error::invalid("only a change of one field can be made here")),
    }
    Ok(())
}

/// The type of a row's field `name`, of an array's `element` or of a map's `value`.
fn part<'a>(of: &'a mut DataType, name: &str) -> Result<&'a mut DataType> {
    let (only_name, only_part) = match &mut of.kind {
        TypeKind::Row(fields) => {
            let index = find_column(fields, name)?;
            return Ok(&mut fields[index].data_type);
        }
        TypeKind::Array(element) => ("element", element),
        TypeKind::Map { value, .. } => ("value", value),
        kind => return Err(Error::invalid(format!("{kind} has no `{name}` that can be changed"))),
    };
    if name != only_name {
        return Err(Error::invalid(format!(
            "only `{only_name}` can be changed here, not `{name}`"
        )));
    }
    Ok(only_part.as_mut())
}

fn fields_of(of: &mut DataType) -> Result<&mut Vec<Field>> {
    match &mut of.kind {
        TypeKind::Row(fields) => Ok(fields),
        kind => Err(Error::invalid(format!(
            "{kind} has no fields; the path to those in an array ends in `element`, and in a map in `value`"
        ))),
    }
}
