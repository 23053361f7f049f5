//! Tables for a spreadsheet, in which a name such as 007 stays what it is.

use std::io::{Error, Result, Write};

use rust_xlsxwriter::{Format, RowNum};

const ROWS_A_SHEET: RowNum = 1 << 20;
const CHARACTERS_A_CELL: usize = 32_767;
/// Spreadsheets keep 15 digits.
const EXACT_BELOW: u64 = 1_000_000_000_000_000;

#[derive(Clone)]
pub enum Cell {
    Text(String),
    Number(i64),
}

impl Cell {
    /// Blank for None.
    pub fn text(text: Option<impl ToString>) -> Self {
        Self::Text(text.map(|text| text.to_string()).unwrap_or_default())
    }

    pub fn number(number: Option<impl TryInto<i64>>) -> Self {
        number.and_then(|number| number.try_into().ok()).map_or(Self::Text(String::new()), Self::Number)
    }

    pub fn into_csv(self) -> String {
        match self {
            Self::Text(text) => scoregate_model::spreadsheet_text(&text).into_owned(),
            Self::Number(number) => number.to_string(),
        }
    }
}

/// Its rows wait in temporary files, and go on in another sheet when one is full.
pub struct Workbook {
    book: rust_xlsxwriter::Workbook,
    headings: Vec<String>,
    /// In the last sheet.
    next_row: RowNum,
}

impl Workbook {
    pub fn new(headings: Vec<String>) -> Result<Self> {
        let mut own = Self { book: rust_xlsxwriter::Workbook::new(), headings, next_row: 0 };
        own.add_sheet().map(|()| own)
    }

    fn add_sheet(&mut self) -> Result<()> {
        let sheet = self.book.add_worksheet_with_constant_memory().map_err(Error::other)?;
        sheet.set_column_range_width(0, self.headings.len() as u16, 24).map_err(Error::other)?;
        sheet.set_freeze_panes(1, 0).map_err(Error::other)?;
        sheet.write_row_with_format(0, 0, &self.headings, &Format::new().set_bold()).map_err(Error::other)?;
        self.next_row = 1;
        Ok(())
    }

    pub fn add(&mut self, cells: impl IntoIterator<Item = Cell>) -> Result<()> {
        if self.next_row == ROWS_A_SHEET {
            self.add_sheet()?;
        }
        let sheet = self.book.worksheets_mut().last_mut().expect("it is made with one");
        for (column, cell) in (0..).zip(cells) {
            match cell {
                Cell::Number(number) if number.unsigned_abs() < EXACT_BELOW => {
                    sheet.write(self.next_row, column, number as f64)
                }
                Cell::Number(number) => sheet.write(self.next_row, column, number.to_string()),
                Cell::Text(text) => sheet.write(
                    self.next_row,
                    column,
                    String::from_iter(text.chars().take(CHARACTERS_A_CELL)),
                ),
            }
            .map_err(Error::other)?;
        }
        self.next_row += 1;
        Ok(())
    }

    pub fn finish(mut self, out: impl Write + Send) -> Result<()> {
        self.book.save_to_writer(out).map_err(Error::other)
    }
}
