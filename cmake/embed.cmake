# Writes OUTPUT, a C file that holds the text of INPUT as `embedded_<file name, with _ for .>`.
get_filename_component(name "${INPUT}" NAME)
string(MAKE_C_IDENTIFIER "embedded_${name}" symbol)
file(READ "${INPUT}" hex HEX)
string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
file(WRITE "${OUTPUT}" "const char ${symbol}[] = {${bytes}0};\n")
