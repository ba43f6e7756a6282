-- Only what every Lua has, since Wireshark's builds differ.
std = "min"
max_line_length = 100
read_globals = {
  "DissectorTable", "ENC_UTF_8", "Field", "Pref", "Proto", "ProtoExpert", "ProtoField",
  "base", "bit", "expert", "register_postdissector",
}
