# Each folder is one optional adapter, which builds only if its runtime's headers are here.
file(GLOB adapters CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(adapter ${adapters})
    get_filename_component(folder ${adapter} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
