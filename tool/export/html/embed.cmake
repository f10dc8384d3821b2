# Builds the HTML export's page into the tool. Included, this file adds a rule to jitscope_tool; the
# rule runs it again as a script, which inlines the style sheet and the scripts that page.html names
# and writes the text before and after the profile's place as two C arrays.
if(NOT CMAKE_SCRIPT_MODE_FILE)
    set(page_source ${CMAKE_CURRENT_BINARY_DIR}/html_page.c)
    file(GLOB page_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.html
        ${CMAKE_CURRENT_LIST_DIR}/*.css ${CMAKE_CURRENT_LIST_DIR}/*.js)
    add_custom_command(OUTPUT ${page_source}
        COMMAND ${CMAKE_COMMAND} -DOUTPUT=${page_source} -P ${CMAKE_CURRENT_LIST_FILE}
        DEPENDS ${page_files} ${CMAKE_CURRENT_LIST_FILE}
        COMMENT "Embedding the HTML page" VERBATIM)
    target_sources(jitscope_tool PRIVATE ${page_source})
    return()
endif()

cmake_policy(VERSION 3.16)

# Replaces each tag that matches `pattern` with an element that holds the file which it names.
function(inline_files pattern element)
    while(page MATCHES "${pattern}")
        file(READ ${CMAKE_CURRENT_LIST_DIR}/${CMAKE_MATCH_1} text)
        string(REPLACE "${CMAKE_MATCH_0}" "<${element}>\n${text}</${element}>" page "${page}")
    endwhile()
    set(page "${page}" PARENT_SCOPE)
endfunction()

# Arrays of bytes, because C promises string literals of only 4095 characters.
function(append_array name text)
    file(WRITE ${OUTPUT}.part "${text}")
    file(READ ${OUTPUT}.part hex HEX)
    file(REMOVE ${OUTPUT}.part)
    string(REGEX REPLACE "(..)" "0x\\1,\n" bytes "${hex}")
    file(APPEND ${OUTPUT} "const unsigned char ${name}[] = {\n${bytes}0};\n")
endfunction()

file(READ ${CMAKE_CURRENT_LIST_DIR}/page.html page)
inline_files("<link rel=\"stylesheet\" href=\"([a-z]+\\.css)\">" style)
inline_files("<script src=\"([a-z]+\\.js)\"></script>" script)

string(FIND "${page}" "@PROFILE@" place)
string(SUBSTRING "${page}" 0 ${place} head)
string(REPLACE "${head}@PROFILE@" "" tail "${page}")
file(WRITE ${OUTPUT} "/* Made by embed.cmake. */\n")
append_array(html_page_head "${head}")
append_array(html_page_tail "${tail}")
