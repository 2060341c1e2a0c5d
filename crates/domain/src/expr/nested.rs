//! The types of the functions of lists, rows and maps.

use super::function::Parameter;
use super::kernel::list_of;
use super::typing::{common, widened};
use super::{Expr, Formula, Function, Kernel, ListKernel, Literal, Scope, Step};
use crate::schema::find_column;
use crate::types::TypeKind;
use crate::{Error, Result};

impl Scope<'_> {
    /// The call of `name`, if that is a function that may take a nested value.
    pub(super) fn nested_call(
        &self,
        name: &str,
        arguments: &[Expr],
        depth: usize,
    ) -> Result<Option<Formula>> {
        let kernel = match name {
            "list_value" => return self.list_value(arguments, depth).map(Some),
            "[]" | "struct_extract" | "list_extract" | "list_element" | "array_extract" => {
                ListKernel::Extract
            }
            "len" | "length" | "array_length" => ListKernel::Length,
            "list_slice" | "array_slice" => ListKernel::Slice,
            "contains" | "list_contains" | "array_contains" | "list_has" => ListKernel::Contains,
            "list_position" | "array_position" => ListKernel::Position,
            "list_concat" | "array_concat" => ListKernel::Concat,
            "list_append" | "array_append" => {
                let [list, last] = arguments else {
                    return Err(Error::invalid("it takes a list and a value"));
                };
                let last = Expr::Call("list_value".into(), vec![last.clone()]);
                return self.nested_call("list_concat", &[list.clone(), last], depth);
            }
            "list_sort" | "array_sort" => ListKernel::Sort,
            "list_reverse" | "array_reverse" => ListKernel::Reverse,
            "list_distinct" | "array_distinct" => ListKernel::Distinct,
            "list_min" => ListKernel::Min,
            "list_max" => ListKernel::Max,
            "list_sum" => ListKernel::Sum,
            "list_avg" => ListKernel::Average,
            "array_to_string" => ListKernel::ToString,
            _ => return Ok(None),
        };
        let [first, rest @ ..] = arguments else { return Err(Error::invalid("it takes a value")) };
        let first = self.typed(first, depth)?;
        let formula = match element_of(&first.kind) {
            Some(element) => self.of_list(kernel, first, element, rest, depth),
            None => self.of_other(kernel, first, rest, depth),
        };
        formula.map(Some)
    }

    fn list_value(&self, elements: &[Expr], depth: usize) -> Result<Formula> {
        let elements = self.unified(&Vec::from_iter(elements), depth)?;
        let kind = list_of(elements.first().map_or(TypeKind::STRING, |first| first.kind.clone()));
        kind.validate()?;
        Ok(Kernel::List(ListKernel::Value).of(elements, kind))
    }

    fn of_list(
        &self,
        kernel: ListKernel,
        list: Formula,
        element: TypeKind,
        rest: &[Expr],
        depth: usize,
    ) -> Result<Formula> {
        use ListKernel::*;
        let index = |expr| self.argument(expr, Parameter::Integer, depth);
        let is_ordered = element.is_ordered();
        let (kind, others) = match (kernel, rest) {
            (Length, []) => (TypeKind::BigInt, Vec::new()),
            (Extract, [at]) => (element, vec![index(at)?]),
            (Slice, [from, to]) => (list_of(element), vec![index(from)?, index(to)?]),
            (Contains, [value]) if is_ordered => {
                (TypeKind::Boolean, vec![self.beside_elements(value, &element, depth)?])
            }
            (Position, [value]) if is_ordered => {
                (TypeKind::BigInt, vec![self.beside_elements(value, &element, depth)?])
            }
            (Concat, [other]) => {
                let other = self.typed_like(other, &list.kind, depth)?;
                let theirs = element_of(&other.kind).ok_or_else(|| no_list(&other.kind))?;
                (list_of(holding_both(&element, &theirs)?), vec![other])
            }
            (Reverse, []) => (list_of(element), Vec::new()),
            (Sort | Distinct, []) if is_ordered => (list_of(element), Vec::new()),
            (Min | Max, []) if is_ordered => (element, Vec::new()),
            (Sum, []) if element.is_number() => (widened(&element), Vec::new()),
            (Average, []) if element.is_number() => (TypeKind::Double, Vec::new()),
            (ToString, [separator]) if element.is_text() || element.is_integer() => {
                (TypeKind::STRING, vec![self.argument(separator, Parameter::Text, depth)?])
            }
            _ => return Err(misfit(&list.kind, rest)),
        };
        Ok(Kernel::List(kernel).of([vec![list], others].concat(), kind))
    }

    /// What the name of a function of lists means for a `first` argument that is none.
    fn of_other(
        &self,
        kernel: ListKernel,
        first: Formula,
        rest: &[Expr],
        depth: usize,
    ) -> Result<Formula> {
        let of_text = |function: Function, first: Formula| {
            let parameters = function.parameters(rest.len() + 1)?;
            let mut operands = vec![self.fitted(first, Parameter::Text)?];
            operands.extend(self.arguments(rest, &parameters[1..], 0, depth)?);
            Ok(Formula::new(function.result(&operands), Step::Call(function), operands))
        };
        match (kernel, first.kind.clone(), rest) {
            (ListKernel::Length, ..) => of_text(Function::Length, first),
            (ListKernel::Contains, ..) => of_text(Function::Contains, first),
            (ListKernel::Extract, TypeKind::Row(fields), [Expr::Literal(Literal::Text(name))]) => {
                let place = find_column(&fields, name)?;
                Ok(Kernel::Field(place).of(vec![first], fields[place].kind().clone()))
            }
            (ListKernel::Extract, TypeKind::Map { key, value }, [wanted])
                if key.kind.is_ordered() =>
            {
                let wanted = self.beside_elements(wanted, &key.kind, depth)?;
                Ok(Kernel::Lookup.of(vec![first, wanted], value.kind))
            }
            (ListKernel::Extract, kind, _) => {
                Err(Error::invalid(format!("a value of type {kind} has no such part")))
            }
            (_, kind, _) => Err(no_list(&kind)),
        }
    }

    /// `value` in the type in which it is compared with those of the type `element`.
    fn beside_elements(&self, value: &Expr, element: &TypeKind, depth: usize) -> Result<Formula> {
        let value = match value {
            // It is rounded as the elements were.
            Expr::Literal(Literal::Number(number)) if element.is_float() => {
                self.parsed(element, number)?
            }
            _ => self.typed_like(value, element, depth)?,
        };
        let kind = holding_both(element, &value.kind)?;
        Ok(self.coerced(value, &kind))
    }
}

fn element_of(kind: &TypeKind) -> Option<TypeKind> {
    match kind {
        TypeKind::Array(element) | TypeKind::Vector { element, .. } => Some(element.kind.clone()),
        _ => None,
    }
}

/// The type for elements of two types. No zone reaches into a list, so none may be needed.
fn holding_both(a: &TypeKind, b: &TypeKind) -> Result<TypeKind> {
    let is_instant = |kind: &TypeKind| matches!(kind, TypeKind::TimestampLtz(_));
    if is_instant(a) != is_instant(b) {
        return Err(Error::invalid(format!("values of type {a} and {b} do not go together")));
    }
    if a == b { Ok(a.clone()) } else { common(&widened(a), &widened(b)) }
}

fn no_list(kind: &TypeKind) -> Error {
    Error::invalid(format!("it needs a list, not {kind}"))
}

fn misfit(list: &TypeKind, rest: &[Expr]) -> Error {
    Error::invalid(format!("it does not take {list} with {} more arguments", rest.len()))
}
