//! A comparison as text that reads well in a pull request.

mod page;
mod pair_page;

use std::io;

use super::Printer;

use crate::compare::{FunctionPair, Side, Sides};
use crate::listing::diff::{self, ChangeList};
use crate::listing::{Options, plural};

impl Printer<'_> {
    /// Prints the functions that changed, and those with at least `min_share` percent of a side.
    /// Without `min_share` it prints all, and without the `names` of the runs it prints only the rows.
    pub fn comparison(
        &mut self,
        list: &ChangeList,
        names: Option<&Sides<Vec<String>>>,
        min_share: Option<f64>,
    ) -> io::Result<()> {
        let comparison = &list.comparison;
        let all = 0..list.comparison.rows().len();
        let (shown, rest): (Vec<_>, Vec<_>) = all.partition(|&index| {
            min_share.is_none_or(|min_share| list.is_notable(index, min_share))
        });
        if min_share.is_none() {
            comparison.compare_code(comparison.rows());
        }
        let Some(names) = names else {
            return shown.into_iter().try_for_each(|index| self.line(&list.line(index, None, &[])));
        };
        self.line(&diff::headline(comparison))?;
        for side in Side::BOTH {
            self.line(&diff::describe_side(comparison, side, &names[side]))?;
        }
        if !shown.is_empty() {
            self.plain("")?;
            self.line(&list.titles(None))?;
            self.comparison(list, None, min_share)?;
        }
        let mut remarks = diff::remarks(comparison);
        if comparison.has_samples() && !rest.is_empty() {
            remarks.insert(
                0,
                format!(
                    "--all lists {} without a clear change.",
                    plural(rest.len() as u64, "smaller function")
                ),
            );
        }
        if !remarks.is_empty() {
            self.plain("")?;
        }
        remarks.iter().try_for_each(|remark| self.plain(remark))
    }

    /// The two listings in one column, as a patch has them.
    pub fn function_pair(&mut self, pair: &FunctionPair, options: &Options) -> io::Result<()> {
        self.line(&diff::pair_title(pair))?;
        self.plain(format!("code:   {}", diff::describe_edits(pair)))?;
        pair.excerpt(options, 0..pair.steps.len(), None, |line| self.line(&line))
    }
}
