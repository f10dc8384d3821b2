<nmethod compile_id='9' compile_kind='osr' compiler='c2' level='4' entry='0x00007fa430ec7920' method='D &lt;init&gt; ([Ljava/lang/String;)V' bytes='44' stamp='0.146'/>
<uncommon_trap thread='20400' reason='unstable_if' action='none' compile_id='9' stamp='0.270'>
<jvms bci='7' method='D f (I)I' bytes='11'/>
<make_not_entrant thread='20400' compile_id='9' stamp='0.270'/>
<make_not_compilable level='4' reason='too large' method='D g ()V' stamp='0,3'/>
</tty>
