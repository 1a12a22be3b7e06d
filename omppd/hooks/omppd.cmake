# Builds a CMake project through omppd:
#
#     cmake --toolchain "$(omppd cmake-toolchain)" -DOMPPD_TARGETS=LIST
#
# or, for a project that takes a toolchain file to mean a cross build:
#
#     cmake -DCMAKE_PROJECT_INCLUDE="$(omppd cmake-toolchain)" -DOMPPD_TARGETS=LIST
#
# OMPPD_TARGETS  the list for --omppd-targets; empty leaves the targets to the compiler's own flags
# OMPPD_FLAGS    further --omppd- flags, as a CMake list
#
# It sets launchers and leaves the compiler alone, so compile_commands.json stays readable by other tools. A launcher of
# your own is kept, and runs outside omppd.
if(CMAKE_VERSION VERSION_LESS 3.21)
  message(FATAL_ERROR "omppd needs CMake 3.21 or later, which has linker launchers")
endif()

# CMake reads this file again for each of its probes, which ask about the compiler and need no omppd.
get_property(omppd_is_probe GLOBAL PROPERTY IN_TRY_COMPILE)
if(omppd_is_probe)
  return()
endif()
include_guard(GLOBAL)
# The functions below keep these policies, however old the project's are.
cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

set(OMPPD_TARGETS "" CACHE STRING "Offload targets, as for --omppd-targets")
set(OMPPD_FLAGS "" CACHE STRING "Further --omppd- flags")
# In a virtual environment the program is five folders up from here.
find_program(OMPPD_PROGRAM omppd HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../../../bin" NO_CMAKE_FIND_ROOT_PATH REQUIRED)

# omppd goes last, but before the launchers that it knows, so that it can give ccache its fingerprint.
function(omppd_add_launcher target property omppd)
  get_property(launcher TARGET ${target} PROPERTY ${property})
  if(OMPPD_PROGRAM IN_LIST launcher)
    return()
  endif()
  string(REGEX MATCH "((^|;)([^;=<]*/)?(ccache|sccache|distcc|icecc))+$" known "${launcher}")
  string(LENGTH "${launcher}" whole_length)
  string(LENGTH "${known}" known_length)
  math(EXPR others_length "${whole_length} - ${known_length}")
  string(SUBSTRING "${launcher}" 0 ${others_length} others)
  if(others MATCHES "\\$<")
    # An expression may give nothing, and CMake would run that empty word.
    list(POP_FRONT omppd program subcommand)
    set(others "$<FILTER:$<1:${others};${program};${subcommand}>,INCLUDE,.>")
  endif()
  set_property(TARGET ${target} PROPERTY ${property} ${others} ${omppd} ${known})
endfunction()

# Fortran has no linker launcher before CMake 4.1. This older one is shell text, and serves every language.
function(omppd_add_link_rule_launcher folder target omppd)
  get_property(type TARGET ${target} PROPERTY TYPE)
  get_property(launcher TARGET ${target} PROPERTY RULE_LAUNCH_LINK)
  if(NOT type MATCHES "EXECUTABLE|SHARED|MODULE" OR launcher MATCHES "' 'wrap'")
    return()
  endif()
  while(NOT launcher AND folder)
    get_property(launcher DIRECTORY "${folder}" PROPERTY RULE_LAUNCH_LINK)
    get_directory_property(folder DIRECTORY "${folder}" PARENT_DIRECTORY)
  endwhile()
  if(NOT launcher)
    get_property(launcher GLOBAL PROPERTY RULE_LAUNCH_LINK)
  endif()
  string(REPLACE "'" "'\\''" omppd "${omppd}")
  string(REPLACE "$" "$$" omppd "${omppd}")
  list(JOIN omppd "' '" words)
  set_property(TARGET ${target} PROPERTY RULE_LAUNCH_LINK "${launcher} '${words}'")
endfunction()

# ExternalProject_Add has no hook, but it sets `cmake_command` just before it reads the options for the project `name`.
function(omppd_reach_external_project variable access)
  if(NOT access STREQUAL "MODIFIED_ACCESS" OR NOT TARGET "${name}")
    return()
  endif()
  get_property(is_external TARGET ${name} PROPERTY _EP_IS_EXTERNAL_PROJECT)
  get_property(is_handled TARGET ${name} PROPERTY OMPPD_IS_HANDLED)
  get_property(has_own_command TARGET ${name} PROPERTY _EP_CONFIGURE_COMMAND SET)
  if(NOT is_external OR is_handled OR has_own_command)
    return()
  endif()
  get_property(own TARGET ${name} PROPERTY _EP_CMAKE_ARGS)
  get_property(cached TARGET ${name} PROPERTY _EP_CMAKE_CACHE_ARGS)
  set(hook CMAKE_PROJECT_INCLUDE_BEFORE)
  if("${own};${cached}" MATCHES "${hook}")
    set(hook CMAKE_PROJECT_INCLUDE)
  endif()
  if("${own};${cached}" MATCHES "${hook}[:=]")
    return()
  endif()
  set(options "-D${hook}=${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
  foreach(setting OMPPD_PROGRAM OMPPD_TARGETS OMPPD_FLAGS)
    string(REPLACE ";" "$<SEMICOLON>" value "${${setting}}")
    list(APPEND options "-D${setting}=${value}")
  endforeach()
  # The project's own options come last, and win.
  set_property(TARGET ${name} PROPERTY _EP_CMAKE_ARGS "${options}" "${own}")
  set_property(TARGET ${name} PROPERTY OMPPD_IS_HANDLED TRUE)
endfunction()

function(omppd_warn_of_external_project target)
  get_property(is_external TARGET ${target} PROPERTY _EP_IS_EXTERNAL_PROJECT)
  get_property(is_handled TARGET ${target} PROPERTY OMPPD_IS_HANDLED)
  if(NOT is_external OR is_handled)
    return()
  endif()
  set_property(TARGET ${target} PROPERTY OMPPD_IS_HANDLED TRUE)
  get_property(configure TARGET ${target} PROPERTY _EP_CONFIGURE_COMMAND)
  get_target_property(build ${target} _EP_BUILD_COMMAND)
  if(NOT build STREQUAL "" AND NOT "${configure};${build}" MATCHES "omppd(cc|c\\+\\+|\\.cmake|[ ;]wrap)")
    message(WARNING "omppd does not reach the external project ${target}, which is configured in its own way. If that "
                    "has offload code, give it omppd as its compiler, as in CC=omppdcc.")
  endif()
endfunction()

# CMake shows no custom command to a script, so omppd reads the files that ask for the compiler. A guess only warns.
function(omppd_warn_of_own_commands variable access value file)
  get_property(seen GLOBAL PROPERTY OMPPD_FILES_SEEN)
  cmake_path(IS_PREFIX CMAKE_ROOT "${file}" is_cmakes)
  if(NOT access STREQUAL "READ_ACCESS" OR is_cmakes OR file IN_LIST seen OR NOT EXISTS "${file}")
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY OMPPD_FILES_SEEN "${file}")
  file(READ "${file}" text)
  string(TOLOWER "${text}" text)
  string(REGEX REPLACE "#[^\n]*" "" text "${text}")
  set(compiler "\"?\\\${cmake_c(xx)?_compiler}")
  set(own_compile "add_custom_[a-z]+ *\\([^)]*command[ \t\r\n]+${compiler}[^)]*(openmp|openacc|_flags)")
  set(own_build "execute_process *\\([^)]*_compiler(:[a-z]+)?=${compiler}")
  if(text MATCHES "${own_compile}|${own_build}")
    message(WARNING "omppd does not reach a command in ${file} that runs the compiler, or hands it to another build. "
                    "If that has offload code, give it omppd as its compiler, as in omppdcc --omppd-targets=LIST.")
  endif()
endfunction()

function(omppd_wrap_targets folder omppd)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  get_property(are_flags_new GLOBAL PROPERTY OMPPD_FLAGS_ARE_NEW)
  foreach(target IN LISTS targets)
    if(are_flags_new)
      # Generated Makefiles do not notice a new launcher, but each object depends on this file.
      get_property(binary_folder TARGET ${target} PROPERTY BINARY_DIR)
      file(TOUCH_NOCREATE "${binary_folder}/CMakeFiles/${target}.dir/flags.make")
    endif()
    omppd_warn_of_external_project(${target})
    omppd_add_launcher(${target} C_COMPILER_LAUNCHER "${omppd}")
    omppd_add_launcher(${target} CXX_COMPILER_LAUNCHER "${omppd}")
    if("Fortran" IN_LIST languages)
      omppd_add_link_rule_launcher("${folder}" ${target} "${omppd}")
    else()
      omppd_add_launcher(${target} C_LINKER_LAUNCHER "${omppd}")
      omppd_add_launcher(${target} CXX_LINKER_LAUNCHER "${omppd}")
    endif()
  endforeach()
endfunction()

# Notes the current folder. Once the top folder has ended, also wraps it and the folders that have come since.
function(omppd_visit_folder)
  get_property(folders GLOBAL PROPERTY OMPPD_FOLDERS)
  list(FIND folders "${CMAKE_CURRENT_BINARY_DIR}" position)
  if(position EQUAL -1)
    set_property(GLOBAL APPEND PROPERTY OMPPD_FOLDERS "${CMAKE_CURRENT_BINARY_DIR}")
    return()
  endif()
  get_property(omppd GLOBAL PROPERTY OMPPD_LAUNCHER)
  if(omppd)
    list(SUBLIST folders ${position} -1 later)
    foreach(folder IN LISTS later)
      omppd_wrap_targets("${folder}" "${omppd}")
    endforeach()
  endif()
endfunction()

# This runs at the end of the top folder. Many projects set a launcher themselves, which would replace one set earlier.
function(omppd_wrap_project)
  set(flags ${OMPPD_FLAGS})
  if(OMPPD_TARGETS)
    string(REPLACE ";" "," listed "${OMPPD_TARGETS}")
    list(APPEND flags "--omppd-targets=${listed}")
  endif()
  # compile_commands.json leaves launchers out, so `omppd lint -p` and `omppd explain -p` read the flags from here.
  list(JOIN flags "\n" lines)
  set(listing "${CMAKE_BINARY_DIR}/omppd-flags.txt")
  set(earlier "")
  if(EXISTS "${listing}")
    file(READ "${listing}" earlier)
  endif()
  if(NOT earlier STREQUAL "${lines}\n")
    set_property(GLOBAL PROPERTY OMPPD_FLAGS_ARE_NEW TRUE)
    file(WRITE "${listing}" "${lines}\n")
  endif()
  set_property(GLOBAL PROPERTY OMPPD_LAUNCHER "${OMPPD_PROGRAM}" wrap ${flags})
  omppd_visit_folder()
endfunction()

# Folders that subdirs() adds are read after the top one has ended, and CMake has no hook for their ends. But it sets
# this variable before each folder's first command and after its last, deferred calls included.
variable_watch(CMAKE_CURRENT_LIST_DIR omppd_visit_folder)
variable_watch(cmake_command omppd_reach_external_project)
variable_watch(CMAKE_C_COMPILER omppd_warn_of_own_commands)
variable_watch(CMAKE_CXX_COMPILER omppd_warn_of_own_commands)
omppd_visit_folder()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL omppd_wrap_project)
cmake_policy(POP)
