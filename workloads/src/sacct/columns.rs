//! sacct's output as a table.

use slurm_formats::InputError;
use slurm_formats::text::Lines;

use super::collect::Collector;
use super::fields::{ByField, FIELDS, Field, check_present};
use super::mend::Mender;
use crate::table::{Cells, Layout, Row, Table};
use crate::{Format, ReadOptions, Trace};

pub fn read(lines: Lines, layout: Layout, options: &ReadOptions) -> Result<Trace, InputError> {
    let is_fixed = matches!(layout.cells, Cells::Fixed(_));
    let mut columns = ByField::<Option<usize>>::default();
    for (index, name) in layout.columns.iter().enumerate() {
        if let Some(field) = Field::named(name, is_fixed) {
            columns[field].get_or_insert(index);
        }
    }
    let has = |field| columns[field].is_some();
    let assumptions = check_present(has).map_err(|error| error.at_line(lines.number().max(1)))?;
    let mut collector = Collector::new(options, assumptions);
    collector.has_shared_ids = layout.columns.iter().any(|name| name == "job_id");
    let (mender, width) = (Mender::new(&layout), layout.columns.len());
    let present: Vec<(usize, usize)> = (0..FIELDS).filter_map(|field| Some((field, columns.0[field]?))).collect();
    let (mut table, mut row) = (Table::new(lines, layout), Row::default());
    while table.read(&mut row)? {
        if row.len() < width && mender.continues_last_cell(&row) {
            continue;
        }
        if row.len() != width && !mender.mend(&mut row) {
            let problem = format!("the row has {} cells, but there are {width} columns", row.len());
            collector.note_damaged(InputError::new(problem, "export it again, or remove the row"), row.line)?;
            continue;
        }
        let mut cells = ByField([""; FIELDS]);
        present.iter().for_each(|&(field, column)| cells.0[field] = row.get(column));
        if is_fixed && drop_cut_ends(&mut cells) {
            collector.rows.adjust("had a value cut to its column's width, which `sacct -P` avoids");
        }
        collector.add(&cells, row.line)?;
    }
    collector.finish(Format::Sacct)
}

/// Keeps what is whole of each value that ends in `+`. Cut names stay, to be completed from the cluster's.
fn drop_cut_ends(cells: &mut ByField<&str>) -> bool {
    let is_cut = |cell: &str| cell.ends_with('+');
    if cells[Field::JobId].contains('.') {
        return false;
    }
    let mut any = [Field::User, Field::Account, Field::Partition, Field::Qos].iter().any(|&field| is_cut(cells[field]));
    let lists = [(Field::ReqTres, ','), (Field::AllocTres, ','), (Field::ReqGres, ','), (Field::SubmitLine, ' ')];
    let wholes =
        [Field::JobId, Field::NodeList, Field::Constraints, Field::Reservation, Field::ReqReservation, Field::Licences]
            .map(|field| (field, '\n'));
    for (field, separator) in lists.into_iter().chain(wholes) {
        if is_cut(cells[field]) {
            cells[field] = cells[field].rsplit_once(separator).map_or("", |(whole, _)| whole);
            any = true;
        }
    }
    any
}
