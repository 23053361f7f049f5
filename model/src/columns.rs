//! Ids as SQL columns. Only this crate may say so of its types.

use sqlx::error::BoxDynError;
use sqlx::{Database, Decode, Type};

use crate::{
    BoardId, CaseId, DeviceHash, FamilyId, MatchHash, Millis, Player, PlayerNumber, ReportId, Seq, TableKey,
};

macro_rules! stored_as {
    ($stored:ty, $wrap:expr, $($name:ident),*) => {$(
        impl<D: Database> Type<D> for $name where $stored: Type<D> {
            fn type_info() -> D::TypeInfo {
                <$stored>::type_info()
            }
        }

        impl<'r, D: Database> Decode<'r, D> for $name where $stored: Decode<'r, D> {
            fn decode(value: D::ValueRef<'r>) -> Result<Self, BoxDynError> {
                <$stored>::decode(value).map($wrap)
            }
        }
    )*};
}

stored_as!(i64, Self, BoardId, FamilyId, CaseId, DeviceHash, MatchHash, Millis, PlayerNumber, ReportId, Seq);
stored_as!(String, |text| Self::from(text.as_str()), TableKey);
stored_as!(String, |text| Self::from(text.trim_start_matches(Self::GROUP_MARK)), Player);

impl Player {
    /// A group's name is stored among those of players, after this, which none of them can hold.
    const GROUP_MARK: char = '\u{1}';

    pub fn stored_as_group(&self) -> String {
        format!("{}{self}", Self::GROUP_MARK)
    }
}
