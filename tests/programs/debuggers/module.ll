; A module with one .eh_frame for two functions of toy_code.h's chains. It refers to nothing outside
; but its personality, so it runs wherever it is copied.

declare i32 @__gxx_personality_v0(...)

define dso_local void @passes(i8** %chain) uwtable {
  %locals = alloca [200 x i8], align 64
  %one = getelementptr [200 x i8], [200 x i8]* %locals, i32 0, i32 7
  store volatile i8 1, i8* %one
  %first = load i8*, i8** %chain
  %call = bitcast i8* %first to void (i8**)*
  %rest = getelementptr i8*, i8** %chain, i32 1
  call void %call(i8** %rest)
  ret void
}

; Gives the int that the chain throws. Its arguments must survive in saved registers until then.
define dso_local i32 @catches(i8** %chain, i32* (i8*)* %begin_catch, void ()* %end_catch) uwtable
    personality i32 (...)* @__gxx_personality_v0 {
  %first = load i8*, i8** %chain
  %call = bitcast i8* %first to void (i8**)*
  %rest = getelementptr i8*, i8** %chain, i32 1
  invoke void %call(i8** %rest) to label %returned unwind label %caught
returned:
  ret i32 0
caught:
  %pad = landingpad { i8*, i32 } catch i8* null
  %exception = extractvalue { i8*, i32 } %pad, 0
  %thrown = call i32* %begin_catch(i8* %exception)
  %value = load i32, i32* %thrown
  call void %end_catch()
  ret i32 %value
}
