# Compiles each case of cases.cpp with COMPILER, and checks that it gives one error, which has the expected words.
# Also takes INCLUDES, the folders to search, and WORK, a folder for the precompiled header that keeps this quick.
cmake_minimum_required(VERSION 3.25)

set(cases ${CMAKE_CURRENT_LIST_DIR}/cases.cpp)
list(TRANSFORM INCLUDES PREPEND -I)
set(compile ${CMAKE_COMMAND} -E env LC_ALL=C ${COMPILER} -std=c++20 ${INCLUDES})

# Both compilers look for the `.gch` beside a header that `-include` names.
file(WRITE ${WORK}/prefix.hpp "#include <accy/accy.hpp>\n")
execute_process(COMMAND ${compile} -x c++-header ${WORK}/prefix.hpp -o ${WORK}/prefix.hpp.gch COMMAND_ERROR_IS_FATAL ANY)
list(APPEND compile -fsyntax-only -include ${WORK}/prefix.hpp ${cases})
execute_process(COMMAND ${compile} COMMAND_ERROR_IS_FATAL ANY)

set(heading "^#(el)?if defined\\(([a-z_]+)\\) +// (.+)$")
file(STRINGS ${cases} lines REGEX "${heading}")
if(NOT lines)
  message(FATAL_ERROR "${cases} has no cases")
endif()

foreach(line IN LISTS lines)
  string(REGEX MATCH "${heading}" matched "${line}")
  set(name ${CMAKE_MATCH_2})
  set(words "${CMAKE_MATCH_3}")
  execute_process(COMMAND ${compile} -D${name} ERROR_VARIABLE output)
  string(REGEX MATCHALL ": error: " errors "${output}")
  list(LENGTH errors error_count)
  string(FIND "${output}" "${words}" words_position)
  if(NOT error_count EQUAL 1 OR words_position EQUAL -1 OR NOT output MATCHES "cases.cpp:[0-9]+")
    message(SEND_ERROR "${name}: expected one error that says '${words}' and points into the file, but got\n${output}")
  endif()
endforeach()
file(REMOVE ${WORK}/prefix.hpp.gch)
