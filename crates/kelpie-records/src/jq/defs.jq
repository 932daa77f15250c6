# What jq has and jaq lacks, or does otherwise.

def IN(candidates): . as $own | any(candidates; . == $own);
def IN(values; candidates): any(values as $own | candidates | . == $own; .);
def INDEX(rows; name): [rows | {key: (name | tostring), value: .}] | from_entries;
def INDEX(name): INDEX(.[]; name);
def leaf_paths: paths(type | . != "array" and . != "object");

def cells(text): map(if . == null then "" elif type == "string" then text else tojson end);
def join_as_it_is($separator): join($separator);
def join($separator): [.[]] | cells(.) | join_as_it_is($separator);
def @csv: cells("\"" + gsub("\""; "\"\"") + "\"") | join(",");
def @tsv: cells(gsub("\\\\"; "\\\\") | gsub("\t"; "\\t") | gsub("\n"; "\\n") | gsub("\r"; "\\r")) | join("\t");
