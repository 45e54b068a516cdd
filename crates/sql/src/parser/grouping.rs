//! Makes the columns and the HAVING of a grouped query read the values of a group.

use super::{Dialect, Parse, Parser};
use crate::ast::{Column, Expr, Select};

impl Parser<'_> {
    /// A key or an expression, which may be named by its column's alias.
    pub(super) fn group_key(&mut self, columns: &[Column]) -> Parse<Expr> {
        let (start, key) = (self.next, self.expression()?);
        if matches!(key, Expr::Literal(_)) {
            return Err(self.error_at(start, "GROUP BY takes keys and aliases, not values or positions"));
        }
        let mut aliased = column_named(columns, &key).cloned();
        aliased.take_if(has_aggregate);
        Ok(aliased.unwrap_or(key))
    }

    pub(super) fn bind_groups(&mut self, select: &mut Select) -> Parse<()> {
        // Fluent Bit reads past both.
        let passes_records = self.dialect == Dialect::Task && select.aggregates.is_empty() && select.having.is_none();
        if passes_records && !std::mem::take(&mut select.group_by).is_empty() {
            self.warn("GROUP BY has no effect without an aggregate");
        }
        if !select.is_grouped() {
            if select.window.take().is_some() {
                self.warn("WINDOW has no effect without an aggregate");
            }
            return Ok(());
        }
        let (keys, first_slot) = (&select.group_by, select.aggregates.len());
        for column in &mut select.columns {
            let Column::Named { value, .. } = column else {
                let star = (0..self.tokens.len()).find(|&at| self.word(at) == "*").unwrap_or_default();
                return Err(self.error_at(star, "`*` can't be selected beside aggregates or GROUP BY"));
            };
            self.bind(value, keys, first_slot, &[])?;
        }
        select.having.iter_mut().try_for_each(|having| self.bind(having, keys, first_slot, &select.columns))
    }

    fn bind(&self, expr: &mut Expr, keys: &[Expr], first_slot: usize, aliases: &[Column]) -> Parse<()> {
        if let Some(place) = keys.iter().position(|key| key == expr) {
            *expr = Expr::Slot(first_slot + place);
        } else if let Some(value) = column_named(aliases, expr) {
            *expr = value.clone();
        } else if let Expr::Key(name, _) = expr {
            let place = (0..self.tokens.len()).find(|&at| self.name_at(at) == Some(name)).unwrap_or_default();
            return Err(self.error_at(place, format!("`{name}` must be in GROUP BY, or inside an aggregate")));
        } else {
            expr.parts_mut().into_iter().try_for_each(|part| self.bind(part, keys, first_slot, aliases))?;
        }
        Ok(())
    }
}

fn column_named<'c>(columns: &'c [Column], key: &Expr) -> Option<&'c Expr> {
    columns.iter().find_map(|column| match (column, key) {
        (Column::Named { name, value }, Expr::Key(key, sub_keys)) if name == key && sub_keys.is_empty() => Some(value),
        _ => None,
    })
}

fn has_aggregate(expr: &mut Expr) -> bool {
    matches!(expr, Expr::Slot(_)) || expr.parts_mut().into_iter().any(has_aggregate)
}
