# cmake -DOUTPUT=FILE -DFOLDER=lib/output -P Embed.cmake writes the strings that
# lib/output/files/embedded.h declares.
set(source "#include \"output/files/embedded.h\"\nnamespace gpuprof::output::embedded {\n")

function(embed name)
  set(all "")
  foreach(file IN LISTS ARGN)
    file(READ ${file} text)
    if(file MATCHES "\\.js$")
      # A page of one file cannot import, so its modules become one.
      string(REGEX REPLACE "\nimport [^;]*;" "" text "${text}")
      string(REPLACE "\nexport " "\n" text "${text}")
    endif()
    string(APPEND all "${text}")
  endforeach()
  string(APPEND source "constexpr char ${name}Text[] = R\"embedded(${all})embedded\";\n"
                       "const absl::string_view ${name}(${name}Text, sizeof(${name}Text) - 1);\n")
  set(source "${source}" PARENT_SCOPE)
endfunction()

file(GLOB scripts ${FOLDER}/html/page/*.js)
embed(kSchema ${FOLDER}/export/schema.sql)
embed(kPage ${FOLDER}/html/page/page.html)
embed(kStyle ${FOLDER}/html/page/page.css)
embed(kScript ${scripts})
file(WRITE ${OUTPUT} "${source}}\n")
