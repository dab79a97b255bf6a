//! Names as SQL needs them.

use std::collections::HashSet;
use std::sync::LazyLock;

/// The words that standard SQL or Flink reserves, and those that start a clause here.
const RESERVED: &str = "\
    abs all allocate allow alter analyze and any are array array_max_cardinality as asensitive \
    asof asymmetric at atomic authorization avg begin begin_frame begin_partition between bigint \
    binary bit blob boolean both buckets by bytes call called cardinality cascaded case cast \
    catalogs ceil ceiling changelog_mode char char_length character character_length check \
    classifier clob close coalesce collate collect column columns comment commit compile \
    condition connect constraint contains continuous convert corr corresponding count covar_pop \
    covar_samp create cross cube cume_dist current current_catalog current_database current_date \
    current_default_transform_group current_path current_role current_row current_schema \
    current_time current_timestamp current_transform_group_for_type current_user cursor cycle \
    databases date datetime day dayofweek dayofyear days deallocate dec decimal declare default \
    define delete dense_rank deref describe deterministic disallow disconnect distinct \
    distributed distribution div dot double drain drop dynamic each element else empty end \
    end_frame end_partition enforced equals escape estimated_cost every except exec execute \
    exists exp explain extend extended external extract false fetch filter first_value float \
    floor for foreign frame_row free freshness friday from full function functions fusion get \
    global grant group grouping groups hash having hold hour hours identity if ilike import in \
    index indicator initial inner inout insensitive insert int integer intersect intersection \
    interval into is jar jars job jobs join json_array json_arrayagg json_execution_plan \
    json_exists json_object json_objectagg json_query json_scope json_value key lag language \
    large last_value lateral lead leading left like like_regex limit ln load local localtime \
    localtimestamp lower map match match_condition match_number match_recognize matches \
    materialized max measure measures member merge metadata method min minus minute minutes mod \
    model models modifies modify module modules monday month months multiset national natural \
    nchar nclob new next no none normalize not nth_value ntile null nullif numeric \
    occurrences_regex octet_length of offset old omit on one only open or order ordinal out outer \
    over overlaps overlay overwrite overwriting parameter partition partitioned partitions \
    pattern per percent percent_rank percentile_cont percentile_disc period permute pivot \
    plan_advice portion position position_regex power precedes precision prepare prev primary \
    procedure procedures qualify quarter range rank raw reads real recursive ref references \
    referencing refresh_mode regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope \
    regr_sxx regr_sxy regr_syy release rename reset result resume return returning returns revoke \
    right rlike rollback rollup row row_number rows running safe_cast safe_offset safe_ordinal \
    saturday savepoint scala scope scroll search second seconds seek select sensitive \
    session_user set show similar skip smallint some specific specifictype sql sqlexception \
    sqlstate sqlwarning sqrt start statement static statistics stddev_pop stddev_samp stop stream \
    string submultiset subset substring substring_regex succeeds sum sunday suspend symmetric \
    system system_time system_user table tables tablesample then thursday time timestamp \
    timestamp_ltz timezone_hour timezone_minute tinyint to top trailing translate translate_regex \
    translation treat trigger trim trim_array true truncate try_cast tuesday uescape union unique \
    unknown unload unnest unpivot unsigned update upper upsert use user using uuid value value_of \
    values var_pop var_samp varbinary varchar variant varying versioning views virtual watermark \
    watermarks wednesday week weeks when whenever where width_bucket window with within without \
    year years";

pub fn quoted(name: &str) -> String {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| RESERVED.split(' ').collect());
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        && !WORDS.contains(name.to_lowercase().as_str());
    if is_plain { name.into() } else { format!("`{}`", name.replace('`', "``")) }
}

/// `wanted`, or that with the first number that makes it new.
pub fn unused(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{wanted}_{number}"));
    let mut names = std::iter::once(wanted.to_owned()).chain(numbered);
    names.find(|name| !is_taken(name)).unwrap_or_default()
}

/// In lower case: `createdAt` and `created_at` both give `created` and `at`.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in name.chars() {
        if character.is_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        follows_lower_case = character.is_lowercase();
        spaced.push(if character.is_alphanumeric() { character } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}
