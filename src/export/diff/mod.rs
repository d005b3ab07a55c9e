//! A comparison as text that reads well in a pull request.

mod page;

use std::io;

use super::Printer;

use crate::compare::{FunctionPair, Side, Sides};
use crate::listing::diff::{self, ChangeList};
use crate::listing::{Options, plural};

impl Printer<'_> {
    /// The functions that changed, and the others from `least` percent of a side on; or all.
    /// Without the `names` of the runs, only the rows are printed.
    pub fn comparison(
        &mut self,
        list: &ChangeList,
        names: Option<&Sides<Vec<String>>>,
        least: Option<f64>,
    ) -> io::Result<()> {
        let (comparison, all) = (&list.comparison, 0..list.comparison.rows().len());
        let (shown, rest): (Vec<_>, Vec<_>) =
            all.partition(|&index| least.is_none_or(|least| list.is_notable(index, least)));
        if least.is_none() {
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
            self.comparison(list, None, least)?;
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
