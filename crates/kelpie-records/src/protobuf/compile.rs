//! From the text of a file and of its imports to descriptors.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use protox::file::{File, FileResolver, GoogleFileResolver};
use protox::prost_reflect::prost_types::FileDescriptorProto;
use protox::{Compiler, Error};

use super::Schema;

/// Gives the text of a file that is imported under this name.
type Sources = Box<dyn Fn(&str) -> Option<String>>;

/// Confluent's serializers take these for granted, and register no reference to them. Options are ignored, so
/// `confluent/meta.proto` needs no contents.
const BUILT_IN: &[(&str, &str)] = &[
    ("confluent/meta.proto", ""),
    ("confluent/type/decimal.proto", "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }"),
    ("confluent/type/variant.proto", "message Variant { bytes metadata = 1; bytes value = 2; }"),
    ("confluent/types/decimal.proto", "import public 'confluent/type/decimal.proto';"),
    (
        "google/type/calendar_period.proto",
        "enum CalendarPeriod { CALENDAR_PERIOD_UNSPECIFIED = 0; DAY = 1; WEEK = 2; FORTNIGHT = 3; MONTH = 4;
         QUARTER = 5; HALF = 6; YEAR = 7; }",
    ),
    (
        "google/type/color.proto",
        "import 'google/protobuf/wrappers.proto';
         message Color { float red = 1; float green = 2; float blue = 3; google.protobuf.FloatValue alpha = 4; }",
    ),
    ("google/type/date.proto", "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    (
        "google/type/datetime.proto",
        "import 'google/protobuf/duration.proto';
         message DateTime { int32 year = 1; int32 month = 2; int32 day = 3; int32 hours = 4; int32 minutes = 5;
         int32 seconds = 6; int32 nanos = 7;
         oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; } }
         message TimeZone { string id = 1; string version = 2; }",
    ),
    (
        "google/type/dayofweek.proto",
        "enum DayOfWeek { DAY_OF_WEEK_UNSPECIFIED = 0; MONDAY = 1; TUESDAY = 2; WEDNESDAY = 3; THURSDAY = 4;
         FRIDAY = 5; SATURDAY = 6; SUNDAY = 7; }",
    ),
    ("google/type/decimal.proto", "message Decimal { string value = 1; }"),
    (
        "google/type/expr.proto",
        "message Expr { string expression = 1; string title = 2; string description = 3; string location = 4; }",
    ),
    ("google/type/fraction.proto", "message Fraction { int64 numerator = 1; int64 denominator = 2; }"),
    (
        "google/type/interval.proto",
        "import 'google/protobuf/timestamp.proto';
         message Interval { google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2; }",
    ),
    ("google/type/latlng.proto", "message LatLng { double latitude = 1; double longitude = 2; }"),
    ("google/type/money.proto", "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }"),
    (
        "google/type/month.proto",
        "enum Month { MONTH_UNSPECIFIED = 0; JANUARY = 1; FEBRUARY = 2; MARCH = 3; APRIL = 4; MAY = 5; JUNE = 6;
         JULY = 7; AUGUST = 8; SEPTEMBER = 9; OCTOBER = 10; NOVEMBER = 11; DECEMBER = 12; }",
    ),
    (
        "google/type/postal_address.proto",
        "message PostalAddress { int32 revision = 1; string region_code = 2; string language_code = 3;
         string postal_code = 4; string sorting_code = 5; string administrative_area = 6; string locality = 7;
         string sublocality = 8; repeated string address_lines = 9; repeated string recipients = 10;
         string organization = 11; }",
    ),
    ("google/type/quaternion.proto", "message Quaternion { double x = 1; double y = 2; double z = 3; double w = 4; }"),
    (
        "google/type/timeofday.proto",
        "message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
];

/// Compiles the file that `sources` has under this name.
pub(crate) fn compile(name: &str, sources: Sources) -> Result<Schema, String> {
    let is_descriptor = sources(name).as_deref().and_then(descriptor).is_some();
    let mut compiler = Compiler::with_file_resolver(Resolver(sources));
    // This form of the error has the line and the column.
    let pool = compiler.open_file(name).map_err(|error| format!("{error:?}"))?.descriptor_pool();
    let file = pool.get_file_by_name(name).ok_or("it cannot be found")?;
    Ok(Schema::of(&file, is_descriptor))
}

struct Resolver(Sources);

impl FileResolver for Resolver {
    fn open_file(&self, name: &str) -> Result<File, Error> {
        let Some(text) = self.0(name).or_else(|| built_in(name)) else {
            return GoogleFileResolver::new().open_file(name);
        };
        let mut file = descriptor(&text).map_or_else(|| File::from_source(name, &text).map(Into::into), Ok)?;
        file.name = Some(name.to_owned());
        without_custom_options(&mut file);
        Ok(File::from_file_descriptor_proto(file))
    }
}

fn built_in(name: &str) -> Option<String> {
    let (_, declarations) = BUILT_IN.iter().find(|(known, _)| *known == name)?;
    Some(format!("syntax = 'proto3'; package {}; {declarations}", name.rsplit_once('/')?.0.replace('/', ".")))
}

/// Confluent's clients for Python, Go and .NET register a descriptor in base64, and some registries give it back so.
fn descriptor(text: &str) -> Option<FileDescriptorProto> {
    let bytes = BASE64_STANDARD.decode(text.trim()).ok().filter(|bytes| !bytes.is_empty())?;
    File::decode_file_descriptor_proto(&bytes[..]).ok().map(Into::into)
}

/// An option in brackets, such as `(confluent.field_meta)`, needs its own declarations, and changes no encoding.
fn without_custom_options(file: &mut FileDescriptorProto) {
    macro_rules! strip {
        ($declaration:expr) => {
            if let Some(options) = &mut $declaration.options {
                options.uninterpreted_option.retain(|option| !option.name.iter().any(|part| part.is_extension));
            }
        };
    }
    strip!(file);
    file.service.clear();
    let mut enums: Vec<_> = file.enum_type.iter_mut().collect();
    let mut messages: Vec<_> = file.message_type.iter_mut().collect();
    while let Some(message) = messages.pop() {
        strip!(message);
        message.field.iter_mut().for_each(|field| strip!(field));
        message.oneof_decl.iter_mut().for_each(|oneof| strip!(oneof));
        enums.extend(&mut message.enum_type);
        messages.extend(&mut message.nested_type);
    }
    for declared in enums {
        strip!(declared);
        declared.value.iter_mut().for_each(|value| strip!(value));
    }
}
