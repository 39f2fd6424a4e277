# Generates the C++ file that defines the strings of lib/output/files/embedded.h: the
# SQLite schema, and the HTML, CSS and script of the pages. SCRIPT is the bundle that
# esbuild makes of lib/output/html/page/main.js.
#   cmake -DOUTPUT=FILE -DFOLDER=lib/output -DSCRIPT=FILE -P Embed.cmake
set(source "#include \"output/files/embedded.h\"\nnamespace gpuprof::output::embedded {\n")

# embed(NAME FILE) appends to `source` a constant NAME with the contents of FILE.
function(embed name file)
  file(READ ${file} text)
  string(APPEND source "constexpr char ${name}Text[] = R\"embedded(${text})embedded\";\n"
                       "const absl::string_view ${name}(${name}Text, sizeof(${name}Text) - 1);\n")
  set(source "${source}" PARENT_SCOPE)
endfunction()

embed(kSchema ${FOLDER}/export/schema.sql)
embed(kPage ${FOLDER}/html/page/page.html)
embed(kStyle ${FOLDER}/html/page/page.css)
embed(kScript ${SCRIPT})
file(WRITE ${OUTPUT} "${source}}\n")
