tenon_add_folders(devices/* ops/* ops/*/cuda formats/*)

# The target `plugins` builds them all.
function(collect_plugins folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "MODULE_LIBRARY")
      add_dependencies(plugins ${target})
      set_property(GLOBAL APPEND PROPERTY TENON_PLUGINS ${target})
    endif()
  endforeach()
endfunction()

add_custom_target(plugins)
get_directory_property(folders SUBDIRECTORIES)
foreach(folder IN LISTS folders)
  collect_plugins(${folder})
endforeach()
